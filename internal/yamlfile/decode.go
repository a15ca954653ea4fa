package yamlfile

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// Aliases can make a small file endless, in width or in depth.
	maxValues = 100_000
	maxDepth  = 64
	maxErrors = 20
)

// Abbreviated is a struct that may also be written as a single value.
type Abbreviated interface {
	// Shorthand returns the field that such a value fills.
	Shorthand() *string
}

// decoder walks the nodes itself because the library's messages name Go types,
// quote values that may be secrets, and know no paths.
type decoder struct {
	Options
	file          *File
	errs          []error
	values, depth int
}

func (d *decoder) fail(n *yaml.Node, path string, err error) {
	if err != nil && len(d.errs) < maxErrors {
		d.errs = append(d.errs, d.file.errorAt(n.Line, path, err))
	}
}

// enter accounts for one more value. If it returns true, call leave.
func (d *decoder) enter(n *yaml.Node) bool {
	if d.values > maxValues {
		return false
	}
	if d.values++; d.values > maxValues || d.depth == maxDepth {
		d.values = maxValues + 1
		d.fail(n, "", errors.New("too large or too deeply nested; look for an alias that contains itself"))
		return false
	}
	d.depth++
	return true
}

func (d *decoder) leave() { d.depth-- }

func (d *decoder) decode(n *yaml.Node, path string, v reflect.Value) {
	if !d.enter(n) {
		return
	}
	defer d.leave()
	n = resolve(n)
	if tag := n.ShortTag(); !strings.HasPrefix(tag, "!!") || n.Anchor != "" && isNull(n) {
		d.fail(n, path, errors.New("put quotes around a value that begins with ! or &"))
		return
	}
	if isNull(n) {
		return
	}
	for v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	if short, ok := v.Addr().Interface().(Abbreviated); ok && n.Kind == yaml.ScalarNode {
		v = reflect.ValueOf(short.Shorthand()).Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *n
	case yaml.Unmarshaler:
		d.fail(n, path, target.UnmarshalYAML(n))
	case encoding.TextUnmarshaler:
		d.fail(n, path, d.scalar(n, v))
	default:
		switch v.Kind() {
		case reflect.Struct:
			d.structure(n, path, v)
		case reflect.Map:
			d.mapping(n, path, v)
		case reflect.Slice:
			d.list(n, path, v)
		case reflect.Interface:
			d.fail(n, path, n.Decode(target))
		default:
			d.fail(n, path, d.scalar(n, v))
		}
	}
}

func (d *decoder) structure(n *yaml.Node, path string, v reflect.Value) {
	fields := fieldsOf(v)
	for _, p := range d.pairs(n, path) {
		field, known := fields[p.key.Value]
		switch {
		case !known:
			d.fail(p.key, path, unknownKey(p.key.Value, fields))
		case path != "" || !slices.Contains(d.Skip, p.key.Value):
			d.decode(p.value, d.note(path, p.key.Value, p.key), field)
		}
	}
}

func (d *decoder) mapping(n *yaml.Node, path string, v reflect.Value) {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, p := range d.pairs(n, path) {
		member := reflect.New(v.Type().Elem()).Elem()
		d.decode(p.value, d.note(path, p.key.Value, p.key), member)
		v.SetMapIndex(reflect.ValueOf(p.key.Value).Convert(v.Type().Key()), member)
	}
}

func (d *decoder) list(n *yaml.Node, path string, v reflect.Value) {
	members := n.Content
	if n.Kind == yaml.ScalarNode {
		members = []*yaml.Node{n}
	} else if n.Kind != yaml.SequenceNode {
		d.fail(n, path, errors.New(`expected a list; write [a, b], or begin each member with "- "`))
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(members), len(members)))
	for i, member := range members {
		d.decode(member, d.note(path, strconv.Itoa(i), member), v.Index(i))
	}
}

// note records the line of a child of path, and returns the child's path.
func (d *decoder) note(path, child string, n *yaml.Node) string {
	if path != "" {
		child = path + "." + child
	}
	d.file.lines[child] = n.Line
	return child
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value) error {
	if n.Kind != yaml.ScalarNode {
		return errors.New(`expected a single value; put quotes around one that begins with [ or { or holds ": "`)
	}
	text := n.Value
	if d.Expand != nil {
		var err error
		if text, err = d.Expand(restoreBraces.Replace(text)); err != nil {
			return err
		}
	}
	if target, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return target.UnmarshalText([]byte(text))
	}
	if v.Kind() == reflect.String {
		v.SetString(text)
		return nil
	}
	text = strings.ToLower(strings.TrimSpace(text))
	switch {
	case v.Kind() == reflect.Bool:
		yes := slices.Contains([]string{"true", "yes", "on"}, text)
		if !yes && !slices.Contains([]string{"false", "no", "off"}, text) {
			return errors.New("expected true or false")
		}
		v.SetBool(yes)
	case v.CanInt():
		i, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return errors.New("expected a whole number, in digits only")
		}
		v.SetInt(i)
	case v.CanFloat():
		f, err := strconv.ParseFloat(text, v.Type().Bits())
		if err != nil {
			return errors.New("expected a number, such as 1.5")
		}
		v.SetFloat(f)
	default:
		return fmt.Errorf("yamlfile cannot fill a %s", v.Type())
	}
	return nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
