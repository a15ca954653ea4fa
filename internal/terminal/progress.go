package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
)

const barWidth = 24

// Is reports whether w is a terminal.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// Bar returns a progress bar with its figures.
func Bar(done, total int) string {
	full := barWidth * done / max(total, 1)
	return fmt.Sprintf("[%s%s] %d/%d", strings.Repeat("#", full), strings.Repeat(".", barWidth-full), done, total)
}

// Live is a line of ASCII that is rewritten in place. It needs no escape
// sequence, so it works on any terminal.
type Live struct {
	w     io.Writer
	width int
}

// NewLive returns a line that shows nothing yet.
func NewLive(w io.Writer) *Live { return &Live{w: w} }

// Show replaces the line.
func (l *Live) Show(text string) {
	_, _ = fmt.Fprintf(l.w, "\r%-*s", l.width, text) // progress is not worth an error
	l.width = len(text)
}

// Clear makes room for other output.
func (l *Live) Clear() {
	if l.width > 0 {
		_, _ = fmt.Fprintf(l.w, "\r%*s\r", l.width, "")
		l.width = 0
	}
}
