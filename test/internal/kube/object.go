package kube

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// Object is a Kubernetes object, or a part of one. What is missing reads as empty.
type Object map[string]any

// Parse returns the documents of a YAML text that are not empty.
func Parse(t testing.TB, manifests string) (objects []Object) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(manifests)); ; {
		var object map[string]any
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		broker.Must(t, err)
		if len(object) > 0 {
			objects = append(objects, object)
		}
	}
}

func (o Object) value(keys []string) any {
	value := any(map[string]any(o))
	for _, key := range keys {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// At is the object under the keys.
func (o Object) At(keys ...string) Object {
	fields, _ := o.value(keys).(map[string]any)
	return fields
}

// Text is the string, number or boolean under the keys.
func (o Object) Text(keys ...string) string {
	if value := o.value(keys); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// Texts is the list of strings under the keys.
func (o Object) Texts(keys ...string) (texts []string) {
	items, _ := o.value(keys).([]any)
	for _, item := range items {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

// List is the list of objects under the keys.
func (o Object) List(keys ...string) (objects []Object) {
	items, _ := o.value(keys).([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		objects = append(objects, fields)
	}
	return objects
}

// Kind is the object's kind.
func (o Object) Kind() string { return o.Text("kind") }

// Name is the object's name.
func (o Object) Name() string { return o.Text("metadata", "name") }

// Path is the object's path in the API.
func (o Object) Path() string {
	return Path(o.Text("apiVersion"), o.Kind(), o.Text("metadata", "namespace"), o.Name())
}

// Condition is the condition of that type in the object's status.
func (o Object) Condition(kind string) Object {
	for _, condition := range o.List("status", "conditions") {
		if condition.Text("type") == kind {
			return condition
		}
	}
	return nil
}

// Secret is a Secret's value for a key.
func (o Object) Secret(key string) string {
	value, _ := base64.StdEncoding.DecodeString(o.Text("data", key)) // the server has checked it
	return string(value)
}
