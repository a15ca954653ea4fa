// Package terminal writes for people: tables, progress, and other people's text
// in a form that cannot steer the terminal.
package terminal

import (
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"
)

// steers reports whether a terminal would act on r, or reorder the text around it.
func steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line returns text as one line, with control characters written as in Go.
func Line(text string) string { return spell(text, "") }

// Lines is Line, but keeps line ends and tabs.
func Lines(text string) string { return spell(text, "\n\t") }

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// Word returns text as one argument of a command that is to be pasted into a shell.
func Word(text string) string {
	if plainWord.MatchString(text) {
		return text
	} else if runtime.GOOS == "windows" { // cmd.exe knows no single quotes
		return `"` + Line(text) + `"`
	}
	return "'" + strings.ReplaceAll(Line(text), "'", `'\''`) + "'"
}

func spell(text, kept string) string {
	var b strings.Builder
	for _, r := range text { // a byte that is not UTF-8 comes as U+FFFD
		if steers(r) && !strings.ContainsRune(kept, r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Escape is Lines with JSON's escapes, and also keeps a carriage return. Valid
// JSON keeps its value.
func Escape(text []byte) []byte {
	safe := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if steers(r) && !strings.ContainsRune("\t\r\n", r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

// Table aligns rows. It writes nothing before Flush.
type Table struct{ writer *tabwriter.Writer }

// NewTable returns an empty table.
func NewTable(w io.Writer) Table { return Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// Row adds a row, in which an empty cell is a dash.
func (t Table) Row(cells ...string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		if shown[i] = Line(cell); cell == "" {
			shown[i] = "-"
		}
	}
	_, _ = fmt.Fprintln(t.writer, strings.Join(shown, "\t")) // buffered until Flush
}

// Flush writes the rows.
func (t Table) Flush() error { return t.writer.Flush() }
