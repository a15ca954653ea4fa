// Package jsonl reads files of JSON Lines, with one line in memory at a time.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/gateway/gateway/internal/textfile"
	"github.com/gateway/gateway/internal/upstream/jsondoc"
)

// maxLine bounds the memory that a file of requests takes.
const maxLine = 32 << 20

// BadFile says what is wrong with a file's content.
type BadFile string

func (b BadFile) Error() string { return string(b) }

// ErrEmpty is the error for a file that has nothing in it.
const ErrEmpty = BadFile("the file is empty")

// Join reads a file as an editor saved it, and gives its objects joined by the separator.
func Join(file io.Reader, separator string) io.Reader {
	return JoinEdited(file, separator, func(object []byte) []byte { return object })
}

// JoinEdited is Join, with each object replaced by what edit returns for it.
func JoinEdited(file io.Reader, separator string, edit func(object []byte) []byte) io.Reader {
	lines := bufio.NewScanner(textfile.NewReader(file))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	return &lineJoiner{lines: lines, separator: separator, edit: edit}
}

// lineJoiner checks JSON Lines as they pass, and leaves out the blank ones.
type lineJoiner struct {
	lines         *bufio.Scanner
	separator     string
	edit          func([]byte) []byte
	number, count int
	pending       bytes.Buffer
	err           error
}

func (j *lineJoiner) Read(p []byte) (int, error) {
	for j.pending.Len() < len(p) && j.err == nil {
		j.err = j.next()
	}
	if j.pending.Len() == 0 {
		return 0, j.err
	}
	return j.pending.Read(p)
}

func (j *lineJoiner) next() error {
	j.number++
	scanned := j.lines.Scan()
	// A Scanner gives the half line that it has when its source fails.
	err := j.lines.Err()
	switch bad, notText := errors.AsType[*textfile.Error](err); {
	case notText:
		return BadFile(fmt.Sprintf("line %d of the file is %s", bad.Line, textfile.Cause))
	case errors.Is(err, bufio.ErrTooLong):
		return BadFile(fmt.Sprintf("line %d of the file is longer than %d MiB", j.number, maxLine>>20))
	case err != nil:
		return err
	case !scanned && j.count == 0:
		return ErrEmpty
	case !scanned:
		return io.EOF
	}
	line := bytes.Trim(j.lines.Bytes(), " \t")
	switch {
	case len(line) == 0:
		return nil
	case line[0] != '{' || !jsondoc.Valid(line):
		return BadFile(fmt.Sprintf("line %d of the file is not a JSON object; write each request on one line", j.number))
	}
	if j.count++; j.count > 1 {
		j.pending.WriteString(j.separator)
	}
	j.pending.Write(j.edit(line))
	return nil
}

// EachValue passes on the lines of JSON Lines, or the items of a JSON array, with one in memory at a time.
func EachValue(r io.Reader, use func([]byte) error) error {
	text := bufio.NewReader(r)
	start, err := text.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	values, isArray := json.NewDecoder(text), string(start) == "["
	if isArray {
		_, _ = values.Token() // It is the bracket that has just been seen.
	}
	for !isArray || values.More() {
		var value json.RawMessage
		err := values.Decode(&value)
		if _, invalid := errors.AsType[*json.SyntaxError](err); invalid || err == io.ErrUnexpectedEOF { //nolint:errorlint // The decoder's own is not wrapped.
			return BadFile("its requests or answers are not valid JSON: " + err.Error())
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := use(value); err != nil {
			return err
		}
	}
	_, err = values.Token() // More hides an error of the reader.
	return err
}
