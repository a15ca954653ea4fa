package console

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxExcerpt is about the most bytes of an input or a result that a page shows.
const maxExcerpt = 16 << 10

// excerpt is the beginning of a document.
type excerpt struct {
	// Text is empty if the document is not text.
	Text string
	Cut  bool
	Size string
	// Whole is where the API serves all of it.
	Whole string
}

// newExcerpt returns nil for no data. An empty content type means JSON.
func newExcerpt(data []byte, contentType, whole string) *excerpt {
	if len(data) == 0 {
		return nil
	}
	e := &excerpt{Size: size(len(data)), Whole: whole}
	read := min(len(data), maxExcerpt)
	shown := data[:read]
	if contentType == "" && strings.IndexByte(`{["`, data[0]) >= 0 {
		shown, read = indent(data)
	}
	e.Cut = read < len(data)
	// The cut may fall inside a character.
	for ; e.Cut && !utf8.RuneStart(data[read]) && len(shown) > 0; read-- {
		shown = shown[:len(shown)-1]
	}
	if contentType == "" || strings.HasPrefix(contentType, "text/") || utf8.Valid(shown) {
		e.Text = string(shown)
	}
	return e
}

// indent lays out JSON until it has maxExcerpt bytes, and says how many it read.
// json.Indent would lay out all of it, which deep nesting makes quadratic.
func indent(data []byte) (out []byte, read int) {
	var depth int
	var quoted, escaped, opened bool
	newline := func() { out = append(append(out, '\n'), bytes.Repeat([]byte("  "), max(depth, 0))...) }
	for ; read < len(data) && len(out) < maxExcerpt; read++ {
		c := data[read]
		if r, ok := printableEscape(data[read:]); ok && quoted && !escaped {
			out, read = utf8.AppendRune(out, r), read+escapeSize-1
			continue
		}
		if quoted {
			out = append(out, c)
			quoted, escaped = escaped || c != '"', !escaped && c == '\\'
			continue
		}
		if c == ' ' || c == '\t' || c == '\r' || c == '\n' {
			continue
		}
		closes := c == '}' || c == ']'
		if closes {
			depth--
		}
		if opened != closes { // an empty pair stays on one line
			newline()
		}
		out, opened, quoted = append(out, c), c == '{' || c == '[', c == '"'
		switch {
		case opened:
			depth++
		case c == ',':
			newline()
		case c == ':':
			out = append(out, ' ')
		}
	}
	return out, read
}

const escapeSize = len(`\u0000`)

// printableEscape reads a leading escape that JSON does not need. Many vendors
// write all that is not ASCII so, and nobody can read it.
func printableEscape(data []byte) (rune, bool) {
	if len(data) < escapeSize || data[0] != '\\' || data[1] != 'u' {
		return 0, false
	}
	code, err := strconv.ParseUint(string(data[2:escapeSize]), 16, 16)
	r := rune(code)
	return r, err == nil && strconv.IsPrint(r) && r != '"' && r != '\\'
}

func size(n int) string {
	switch {
	case n < 1<<10:
		return count(n, "byte")
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	default:
		return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
	}
}
