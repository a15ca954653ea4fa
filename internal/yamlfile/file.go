// Package yamlfile decodes hand-written YAML strictly. Every error names the
// file, the line and the fix.
//
// It fills structs (by their yaml tags, ",inline" included), maps with string
// keys, slices, pointers, scalars, yaml.Node, and types that implement
// encoding.TextUnmarshaler or yaml.Unmarshaler. A string takes any scalar as
// written, a list takes a lone scalar as its one member, and null leaves a
// value as it was.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/gateway/gateway/internal/textfile"
)

// File remembers where each value of a decoded file stood. A path joins keys
// and list indexes with dots: "rules.0.status".
type File struct {
	name  string
	lines map[string]int
}

// Line returns the line of the path, or else of its nearest parent, or else 0.
func (f *File) Line(path string) int {
	for path != "" && !f.Has(path) {
		path = path[:max(strings.LastIndexByte(path, '.'), 0)]
	}
	return f.lines[path]
}

// Has reports whether the file has the path.
func (f *File) Has(path string) bool { return f.lines[path] != 0 }

// Position returns "file:line" for the path.
func (f *File) Position(path string) string { return f.position(f.Line(path)) }

func (f *File) position(line int) string {
	if line == 0 {
		return f.name
	}
	return fmt.Sprintf("%s:%d", f.name, line)
}

// Errorf returns an error of the form "file:line: path: message".
func (f *File) Errorf(path, format string, args ...any) error {
	return f.errorAt(f.Line(path), path, fmt.Errorf(format, args...))
}

func (f *File) errorAt(line int, path string, err error) error {
	where := f.position(line)
	if path != "" {
		where += ": " + path
	}
	return fmt.Errorf("%s: %w", where, err)
}

// Decode fills the struct that out points to. name is for messages.
func Decode(name string, data []byte, out any) (*File, error) {
	return Options{}.Decode(name, data, out)
}

// Options change how a file is decoded.
type Options struct {
	// Expand rewrites each value after parsing, and so cannot break the syntax.
	// With it, ${NAME} needs no quotes even inside [] and {}.
	Expand func(string) (string, error)
	// Skip lists top-level keys whose values are not looked at.
	Skip []string
}

// Decode is the package's Decode with these options. It reports all the bad
// values that it finds, one to a line.
func (o Options) Decode(name string, data []byte, out any) (*File, error) {
	file := &File{name: name, lines: map[string]int{}}
	text, err := textfile.Decode(data)
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		return nil, file.errorAt(bad.Line, "", errors.New(textfile.Cause))
	}
	if o.Expand != nil {
		text = reference.ReplaceAll(text, []byte("$$"+openBrace+"${1}"+closeBrace))
	}
	root, err := file.parse(text)
	if err != nil {
		return nil, err
	}
	d := decoder{Options: o, file: file}
	if root != nil {
		d.decode(root, "", reflect.ValueOf(out).Elem())
	}
	if len(d.errs) > 0 {
		return nil, errors.Join(d.errs...)
	}
	return file, nil
}

// The braces of a reference pass through the parser as private-use characters.
const openBrace, closeBrace = "\uE000", "\uE001"

var (
	reference     = regexp.MustCompile(`\$\{(\w+(?::[^{}\n]*)?)\}`)
	restoreBraces = strings.NewReplacer(openBrace, "{", closeBrace, "}")
)

// parse returns the one document that is not empty, if there is one.
func (f *File) parse(text []byte) (*yaml.Node, error) {
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := loader.Load(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, f.syntaxError(text, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, f.errorAt(document.Line, "", errors.New("a second document begins here; remove the ---"))
		default:
			root = document.Content[0]
		}
	}
}

func (f *File) syntaxError(text []byte, err error) error {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return f.errorAt(0, "", err)
	}
	line, message := bad.Mark.Line, bad.Message
	fix := "check the indentation, put a space after each colon, and quote values that hold special characters"
	lines := strings.Split(string(text), "\n")
	var culprit string
	if line >= 1 && line <= len(lines) {
		culprit = strings.TrimLeft(lines[line-1], " ")
	}
	// Text copied from a web page has these, and they look like spaces.
	if i := slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "\u00a0") }); i >= 0 && i < line {
		fix = fmt.Sprintf("line %d has a no-break space; type a plain one", i+1)
	}
	switch {
	case strings.Contains(message, "anchor"):
		// The parser quotes the name, which may be a secret that begins with *.
		message, fix = "an alias without an anchor", "quote a value that begins with * or &"
	case strings.HasPrefix(culprit, "```"):
		message, fix = "a Markdown fence", "remove the lines that begin with ```"
	case strings.HasPrefix(culprit, "\t"):
		message, fix = "a tab in the indentation", "indent with spaces"
	case bad.ContextMark.Line > 0 && bad.ContextMark.Line != line:
		message += fmt.Sprintf(" %s that begins on line %d", bad.ContextMsg, bad.ContextMark.Line)
	}
	return f.errorAt(line, "", fmt.Errorf("not valid YAML: %s; %s", message, fix))
}
