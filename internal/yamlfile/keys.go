package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's own entries, and then those that << brings in.
func (d *decoder) pairs(n *yaml.Node, path string) []pair {
	if n.Kind != yaml.MappingNode {
		d.fail(n, path, errors.New(`expected keys with values; write each as "key: value", with a space after the colon`))
		return nil
	}
	if !d.enter(n) {
		return nil
	}
	defer d.leave()
	var (
		pairs  []pair
		merged []*yaml.Node
		lines  = map[string]int{}
	)
	for entry := range slices.Chunk(n.Content, 2) {
		key, value := resolve(entry[0]), entry[1]
		switch {
		case key.Kind != yaml.ScalarNode:
			d.fail(key, path, errors.New("a key must be plain text"))
		case lines[key.Value] != 0:
			d.fail(key, path, fmt.Errorf("%q is already set on line %d; keep one of them", key.Value, lines[key.Value]))
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		default:
			lines[key.Value] = key.Line
			pairs = append(pairs, pair{key, value})
		}
	}
	for _, source := range merged {
		for _, p := range d.pairs(resolve(source), path) {
			if lines[p.key.Value] == 0 {
				lines[p.key.Value] = p.key.Line
				pairs = append(pairs, p)
			}
		}
	}
	return pairs
}

// fieldsOf returns a struct's fields by their keys.
func fieldsOf(v reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range v.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case strings.Contains(options, "inline"):
			maps.Copy(fields, fieldsOf(value))
		case field.IsExported() && name != "-":
			fields[cmp.Or(name, strings.ToLower(field.Name))] = value
		}
	}
	return fields
}

func unknownKey(key string, fields map[string]reflect.Value) error {
	// What follows the separator is a value, and so may be a secret.
	if cut := strings.IndexAny(key, ":="); cut >= 0 {
		return fmt.Errorf(`write "%s: value", with a colon and a space`, key[:cut])
	}
	known := slices.Sorted(maps.Keys(fields))
	if guess, ok := Closest(key, known); ok {
		return fmt.Errorf("unknown key %q; did you mean %q?", key, guess)
	}
	return fmt.Errorf("unknown key %q; check its indentation, or use one of %s", key, strings.Join(known, ", "))
}

// Closest returns the choice of which word is probably a misspelling.
func Closest(word string, choices []string) (best string, ok bool) {
	word = strings.ToLower(word)
	least := min(len(word)/3+1, 3) + 1
	for _, choice := range choices {
		if d := distance(word, choice); d < least {
			best, least, ok = choice, d, true
		}
	}
	return best, ok
}

// distance is the Levenshtein distance, in bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
