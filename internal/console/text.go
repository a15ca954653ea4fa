package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/gateway/gateway/internal/task"
)

// visible spells out the characters that would act rather than show: in a
// terminal that the text is pasted into, or by reordering the words around them.
func visible(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		if unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// prose sets what stands between backticks as code.
func prose(text string) template.HTML {
	var b strings.Builder
	for i, part := range strings.Split(text, "`") {
		if part = template.HTMLEscapeString(part); i%2 == 1 {
			part = "<code>" + part + "</code>"
		}
		b.WriteString(part)
	}
	return template.HTML(b.String())
}

// number writes 1,234,567.
func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// count writes "1 task" or "2 tasks".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// length writes a duration in the one unit that suits it.
func length(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	default:
		return fmt.Sprintf("%d days", d/(24*time.Hour))
	}
}

// relative writes "5 min ago" or "in 3 h".
func relative(t task.Time) string {
	switch d := t.Sub(task.Now()); {
	case d.Abs() < time.Second:
		return "just now"
	case d < 0:
		return length(-d) + " ago"
	default:
		return "in " + length(d)
	}
}

// clock writes the time in UTC, with its date unless that is today's.
func clock(t task.Time) string {
	if t.Std().Format(time.DateOnly) == task.Now().Std().Format(time.DateOnly) {
		return t.Std().Format(time.TimeOnly)
	}
	return t.Std().Format("Jan 2 15:04:05")
}
