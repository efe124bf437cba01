package apis

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/VictoriaMetrics/metrics"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// errorCounts counts the codes in the replies of one API. A series appears with its first error.
type errorCounts struct {
	api      string
	set      *metrics.Set
	counters sync.Map // *metrics.Counter by code
	layout   func() *codeLayout
}

func newErrorCounts(row api, set *metrics.Set) *errorCounts {
	return &errorCounts{api: row.name, set: set, layout: sync.OnceValue(func() *codeLayout {
		if request := row.key.Request(); request != nil {
			return layoutOf(reflect.TypeOf(request.ResponseKind()).Elem())
		}
		return nil
	})}
}

func (e *errorCounts) add(code int16) {
	if code != 0 {
		e.counter(code).Inc()
	}
}

func (e *errorCounts) counter(code int16) *metrics.Counter {
	if counter, found := e.counters.Load(code); found {
		return counter.(*metrics.Counter)
	}
	counter := e.set.GetOrCreateCounter(fmt.Sprintf("kafka_network_requestmetrics_errors_total{request=%q,error=%q}",
		e.api, kerr.TypedErrorForCode(code).Message))
	e.counters.Store(code, counter)
	return counter
}

// addAll counts the code of a whole reply, and those of its items.
func (e *errorCounts) addAll(response kmsg.Response) {
	if wrapped, ok := response.(*shareFetchResponse); ok {
		response = &wrapped.ShareFetchResponse
	}
	if layout, reply := e.layout(), reflect.Indirect(reflect.ValueOf(response)); layout != nil && reply.Type() == layout.of {
		layout.visit(reply, e)
	}
}

// A codeLayout says where a struct of kmsg has error codes. The replies share no interface, only that field's name.
type codeLayout struct {
	of    reflect.Type
	code  int // the field, or -1
	lists []codeList
}

type codeList struct {
	field int
	items *codeLayout
}

// layoutOf is nil for a type without codes.
func layoutOf(t reflect.Type) *codeLayout {
	if t.Kind() != reflect.Struct {
		return nil
	}
	layout := &codeLayout{of: t, code: -1}
	for i := range t.NumField() {
		if field := t.Field(i); field.Name == "ErrorCode" {
			layout.code = i
		} else if field.Type.Kind() == reflect.Slice {
			if items := layoutOf(field.Type.Elem()); items != nil {
				layout.lists = append(layout.lists, codeList{i, items})
			}
		}
	}
	if layout.code < 0 && layout.lists == nil {
		return nil
	}
	return layout
}

func (l *codeLayout) visit(value reflect.Value, counts *errorCounts) {
	if l.code >= 0 {
		counts.add(int16(value.Field(l.code).Int()))
	}
	for _, list := range l.lists {
		items := value.Field(list.field)
		for i := range items.Len() {
			list.items.visit(items.Index(i), counts)
		}
	}
}
