package sandbox

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// batch is what the sandbox keeps of a list of requests, however large they are.
type batch struct {
	ids   []string
	steer *steering // the first request's
	url   string    // likewise
	// uploadedAt is zero for requests that came inline.
	uploadedAt time.Time
}

// batchRequest has each vendor's name for a request's id.
type batchRequest struct {
	CustomID string `json:"custom_id"`
	URL      string `json:"url"`
	Key      string `json:"key"`
	Metadata struct {
		Key string `json:"key"`
	} `json:"metadata"`
	Sandbox *steering `json:"sandbox"`
}

func (b *batch) add(r batchRequest) error {
	id := cmp.Or(r.CustomID, r.Key, r.Metadata.Key)
	if id == "" {
		return fmt.Errorf("request %d has no id", len(b.ids)+1)
	}
	b.ids, b.steer, b.url = append(b.ids, id), cmp.Or(b.steer, r.Sandbox), cmp.Or(b.url, r.URL)
	return nil
}

// processing reports whether the uploaded file cannot be used yet.
func (b batch) processing() bool {
	return b.steer != nil && time.Since(b.uploadedAt) < time.Duration(b.steer.Processing)
}

// readLines is as strict as a vendor may be: no blank line, and no byte-order mark.
func (b *batch) readLines(file io.Reader) error {
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, maxResultSize); lines.Scan(); {
		var r batchRequest
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			return fmt.Errorf("line %d: %w", len(b.ids)+1, err)
		} else if err := b.add(r); err != nil {
			return err
		}
	}
	return lines.Err()
}

// readUpload reads a multipart body whose part named file has the requests.
func readUpload(c *call) error {
	parts, err := c.MultipartReader()
	for c.Form = map[string][]string{}; err == nil; {
		part, partErr := parts.NextPart()
		switch {
		case partErr == io.EOF && len(c.batch.ids) > 0: // A wrapped one is a body that broke off.
			c.batch.uploadedAt = time.Now()
			return nil
		case partErr != nil:
			return fmt.Errorf("no file of requests: %w", partErr)
		case part.FormName() == "file":
			c.Form.Set("filename", part.FileName())
			err = c.batch.readLines(part)
		default:
			var value []byte
			value, err = io.ReadAll(io.LimitReader(part, maxBody))
			c.Form.Set(part.FormName(), string(value))
		}
	}
	return err
}

var errNoRequests = errors.New("a batch needs at least one request")

// order takes the submit's own steering before the first request's.
func (b batch) order(steer *steering) order {
	return order{prompt: untagged(b.ids[0]), requests: b.ids, steer: *cmp.Or(steer, b.steer, &steering{})}
}

// answered returns how many of a finished batch's requests were tried.
func (j *job) answered() int {
	switch {
	case !j.done():
		return 0
	case j.outcome == succeeded:
		return len(j.requests)
	case j.steer.Partial:
		return min(cmp.Or(j.steer.Answered, (len(j.requests)+1)/2), len(j.requests))
	default:
		return 0
	}
}

// answers reports whether a request succeeded. One whose id begins with "bad" never does.
func (j *job) answers(n int) bool {
	return n < j.answered() && !j.steer.NoOutput && !strings.HasPrefix(j.requests[n], "bad")
}

func (j *job) answerCount() (count int) {
	for n := range j.requests {
		if j.answers(n) {
			count++
		}
	}
	return count
}

// lineFile is a file of JSON Lines that are made when they are read, so that it takes no memory.
type lineFile struct {
	// line returns nil for a request that is not in this file.
	line  func(n int) object
	count int

	measure sync.Once
	ends    []int64
}

func (f *lineFile) text(n int) []byte {
	if line := f.line(n); line != nil {
		return append(encode(line), '\n')
	}
	return nil
}

func (f *lineFile) bytes() (data []byte) {
	for n := range f.count {
		data = append(data, f.text(n)...)
	}
	return data
}

func (f *lineFile) size() int64 {
	f.measure.Do(func() {
		f.ends = []int64{0}
		for n := range f.count {
			f.ends = append(f.ends, f.ends[n]+int64(len(f.text(n))))
		}
	})
	return f.ends[f.count]
}

// open returns a reader for one download.
func (f *lineFile) open() *io.SectionReader {
	return io.NewSectionReader(&lineReader{file: f, held: -1}, 0, f.size())
}

// lineReader holds on to the last line that it made, since a long line takes many reads.
type lineReader struct {
	file *lineFile
	held int
	text []byte
}

func (r *lineReader) ReadAt(p []byte, offset int64) (read int, err error) {
	f := r.file
	n, _ := slices.BinarySearch(f.ends, offset+1)
	for n--; n < f.count && read < len(p); n++ {
		if n != r.held {
			r.held, r.text = n, f.text(n)
		}
		read += copy(p[read:], r.text[offset+int64(read)-f.ends[n]:])
	}
	return read, nil // A SectionReader asks for nothing past the end.
}

// download serves a job's file with ranges, under the faults of reading.
func (a *account) download(c *call, j *job, f *lineFile) (reply, error) {
	if err := a.fetch(j); err != nil {
		return reply{}, err
	}
	if j.fetches <= j.steer.ShortDownloads {
		return ok(stream(func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "application/octet-stream")
			_ = http.NewResponseController(w).Flush() // The reply then has no length.
			_, _ = io.CopyN(w, f.open(), f.size()/2)
		})), nil
	}
	breaks := j.dice.For("break").Nth(j.fetches).Hits(a.faults().BreakDownloads)
	return ok(stream(func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("ETag", `"`+j.id+`"`)
		if breaks {
			w = &breakingWriter{ResponseWriter: w, left: f.size() / 3}
		}
		http.ServeContent(w, c.Request, "", time.Time{}, f.open())
	})), nil
}

// breakingWriter closes the connection after so many bytes.
type breakingWriter struct {
	http.ResponseWriter
	left int64
}

func (w *breakingWriter) Write(p []byte) (int, error) {
	if w.left -= int64(len(p)); w.left < 0 {
		_, _ = w.ResponseWriter.Write(p[:int64(len(p))+w.left])
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return w.ResponseWriter.Write(p)
}
