package resources

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	// maxEffort bounds the bytes that a file's aliases expand to, in which a value counts nodeEffort more than its text.
	maxEffort, nodeEffort = 64 << 20, 16
	maxMergeDepth         = 16
	// maxProblems is how many problems are reported before the reading stops.
	maxProblems = 50
)

// ignored is a field that may hold anything, and has no effect.
type ignored struct{}

// setting is the value of a topic's setting, which may be written as a number, a boolean or a list.
type setting string

// A decoder fills structs from YAML, and keeps the line of every field. A struct's field has the tag `field`, and may
// have `required` and `oneof`. Every number must be above 0, so that 0 stands for one that was left out.
type decoder struct {
	*origin
	problems []error
	effort   int
}

func (d *decoder) refuse(field, format string, args ...any) {
	if !d.exhausted() {
		d.problems = append(d.problems, d.Refuse(field, format, args...))
	}
}

func (d *decoder) exhausted() bool { return d.effort > maxEffort || len(d.problems) >= maxProblems }

func (d *decoder) err() error { return errors.Join(d.problems...) }

// visit follows an alias. It returns nil for a null, and once the decoder is exhausted.
func (d *decoder) visit(node *yaml.Node, path string) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	cost := nodeEffort + len(node.Value)
	if d.effort+cost > maxEffort {
		d.refuse(path, "with its aliases written out, the file is larger than %d MiB", maxEffort>>20)
	}
	if d.effort += cost; d.exhausted() || node.ShortTag() == "!!null" {
		return nil
	}
	return node
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	if node = d.visit(node, path); node == nil {
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *ignored:
	case **yaml.Node:
		*target = node
	case *setting:
		*target = d.setting(node, path)
	default:
		d.decodeKind(node, into, path)
	}
}

func (d *decoder) decodeKind(node *yaml.Node, into reflect.Value, path string) {
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(node, into.Elem(), path)
	case reflect.Struct:
		d.fields(node, into, path)
	case reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		for _, entry := range d.entries(node, path, 0) {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(entry.value, value, d.enter(path, entry.key, entry.line))
			into.SetMapIndex(reflect.ValueOf(entry.key), value)
		}
	case reflect.Slice:
		if d.is(yaml.SequenceNode, node, path) {
			into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
			for i := 0; i < len(node.Content) && !d.exhausted(); i++ {
				place := fmt.Sprintf("%s[%d]", path, i)
				if d.lines[place] = node.Content[i].Line; d.visit(node.Content[i], place) == nil {
					d.refuse(place, "the item is empty")
				}
				d.decode(node.Content[i], into.Index(i), place)
			}
		}
	case reflect.String:
		if d.is(yaml.ScalarNode, node, path) {
			into.SetString(node.Value)
		}
	default:
		if d.is(yaml.ScalarNode, node, path) {
			d.number(strings.TrimSpace(node.Value), into, path)
		}
	}
}

// is never repeats the value, which may be a password.
func (d *decoder) is(kind yaml.Kind, node *yaml.Node, path string) bool {
	names := map[yaml.Kind]string{yaml.MappingNode: "a mapping of fields", yaml.SequenceNode: "a list", yaml.ScalarNode: "a single value"}
	if node.Kind != kind {
		d.refuse(path, "want %s, not %s", names[kind], names[node.Kind])
	}
	return node.Kind == kind
}

func (d *decoder) enter(path, key string, line int) string {
	path = strings.TrimPrefix(path+"."+shortened(key), ".")
	d.lines[path] = line
	return path
}

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// entries returns a mapping's own entries, and then those that its merge keys add.
func (d *decoder) entries(node *yaml.Node, path string, depth int) (entries []entry) {
	if depth > maxMergeDepth {
		d.refuse(path, "merge keys are nested deeper than %d", maxMergeDepth)
		return nil
	}
	if !d.is(yaml.MappingNode, node, path) {
		return nil
	}
	var merged []*yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := d.visit(pair[0], path)
		if key == nil || key.Kind != yaml.ScalarNode {
			d.refuse(path, "the key on line %d is no name", pair[0].Line)
			continue
		}
		switch name := strings.TrimSpace(key.Value); {
		case key.ShortTag() == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, pair[1].Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, pair[1])
		case seen[name] > 0:
			d.refuse(d.enter(path, name, key.Line), "it is given twice, first on line %d", seen[name])
		default:
			seen[name], entries = key.Line, append(entries, entry{name, key.Line, pair[1]})
		}
	}
	for _, source := range merged {
		if source = d.visit(source, path); source == nil {
			continue
		}
		for _, added := range d.entries(source, path, depth+1) {
			if seen[added.key] == 0 {
				seen[added.key], entries = added.line, append(entries, added)
			}
		}
	}
	return entries
}

func (d *decoder) fields(node *yaml.Node, into reflect.Value, path string) {
	var names []string
	for field := range into.Type().Fields() {
		names = append(names, field.Tag.Get("field"))
	}
	before, given := len(d.problems), make([]bool, len(names))
	for _, entry := range d.entries(node, path, 0) {
		i := indexFold(names, entry.key)
		switch {
		case i < 0:
			d.refuse(d.enter(path, entry.key, entry.line), "unknown field%s", advice(entry.key, names))
		case given[i]:
			d.refuse(d.enter(path, names[i], entry.line), "it is given twice")
		default:
			given[i] = true
			place := d.enter(path, names[i], entry.line)
			d.decode(entry.value, into.Field(i), place)
			d.clean(into.Field(i), strings.Fields(into.Type().Field(i).Tag.Get("oneof")), place)
		}
	}
	if len(d.problems) > before { // what is missing may be what was refused
		return
	}
	for i, name := range names {
		if _, required := into.Type().Field(i).Tag.Lookup("required"); required && into.Field(i).IsZero() {
			d.refuse(strings.TrimPrefix(path+"."+name, "."), "it is required")
		}
	}
}

// clean trims a text or a list of texts, and gives each the spelling of the choice that it is.
func (d *decoder) clean(value reflect.Value, choices []string, path string) {
	if value.Type() == reflect.TypeFor[[]string]() {
		for i := 0; i < value.Len() && !d.exhausted(); i++ {
			d.clean(value.Index(i), choices, fmt.Sprintf("%s[%d]", path, i))
		}
	}
	if value.Kind() != reflect.String {
		return
	}
	text := strings.TrimSpace(value.String())
	if i := indexFold(choices, text); i >= 0 {
		text = choices[i]
	} else if len(choices) > 0 && text != "" {
		d.refuse(path, "unknown value %q%s", shortened(text), advice(text, choices))
	}
	value.SetString(text)
}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(each string) bool { return strings.EqualFold(each, name) })
}

func advice(typed string, names []string) string {
	if meant := config.Nearest(typed, names, max(2, len(typed)/4)); meant != "" {
		return fmt.Sprintf("; did you mean %s?", meant)
	}
	return "; use one of " + strings.Join(names, ", ")
}

func (d *decoder) number(text string, into reflect.Value, path string) {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case isOctal(text):
		d.refuse(path, "Kubernetes would read %s as octal; leave out the leading zero", shortened(text))
	case into.CanFloat() && (err != nil || !(number > 0) || math.IsInf(number, 0)):
		d.refuse(path, "want a number above 0, not %q", shortened(text))
	case into.CanFloat():
		into.SetFloat(number)
	default:
		most := int64(1)<<(min(into.Type().Bits(), 54)-1) - 1 // quotas travel as float64
		if err != nil || number != math.Trunc(number) || number < 1 || number > float64(most) {
			d.refuse(path, "want a whole number from 1 to %d, not %q", most, shortened(text))
			return
		}
		into.SetInt(int64(number))
	}
}

func isOctal(text string) bool {
	return len(text) > 1 && text[0] == '0' && '0' <= text[1] && text[1] <= '9'
}

func (d *decoder) setting(node *yaml.Node, path string) setting {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	var texts []string
	for _, item := range items {
		if item = d.visit(item, path); item == nil || !d.is(yaml.ScalarNode, item, path) {
			continue
		}
		text := strings.TrimSpace(item.Value)
		switch tag := item.ShortTag(); {
		case tag == "!!bool":
			text = strings.ToLower(text)
		case tag == "!!int" && isOctal(text):
			d.refuse(path, "Kubernetes would read %s as octal; leave out the leading zero", shortened(text))
		case tag == "!!int":
			text = strings.ReplaceAll(text, "_", "")
		case tag == "!!float": // Helm writes 604800000 as 6.048e+08
			if number, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(number) < 1<<53 {
				text = strconv.FormatFloat(number, 'f', -1, 64)
			}
		}
		texts = append(texts, text)
	}
	return setting(strings.Join(texts, ","))
}
