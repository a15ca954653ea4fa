package profile

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"slices"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream/jsonl"
)

// batchSpec describes a task that is a batch of requests, each of which is answered and billed by itself.
type batchSpec struct {
	// ID is where a request, and its line in the result, has the caller's id for it.
	ID sources `yaml:"id"`
	// Model is where a line names its model, if the requests of one batch may differ in that.
	Model sources `yaml:"model"`
	// Errors recognise the lines of the result that are no answer.
	Errors []lineTest `yaml:"errors"`
	// Requests are the members in which an input may list them, in place of a file.
	Requests []member `yaml:"requests"`
	// Download reads a file of requests that the caller uploaded, by its {id}.
	Download route `yaml:"download"`
	// Tag is for a vendor whose record of a batch has no place for one.
	Tag *idTagSpec `yaml:"tag"`
}

func (b *batchSpec) isAnswer(line *message) bool {
	return !slices.ContainsFunc(b.Errors, func(t lineTest) bool { return t.holds(line) })
}

// lineTest has the conditions of a rule, for one line of a result.
type lineTest struct {
	Equals map[source][]string `yaml:"equals"`
	Has    []source            `yaml:"has"`
}

func (t lineTest) holds(line *message) bool {
	return (&rule{Equals: t.Equals, Has: t.Has}).miss(line, "") == ""
}

func (v *validator) batch() {
	b := v.Batch
	if b == nil {
		return
	}
	v.require(len(b.ID) > 0, "batch.id", "is required; say where a request and its answer have their id")
	for i, test := range b.Errors {
		v.require(len(test.Equals)+len(test.Has) > 0, fmt.Sprintf("batch.errors.%d", i), "needs a condition: equals or has")
	}
	if tag := b.Tag; tag != nil {
		v.require(slices.Contains(b.ID, source(tag.ID)), "batch.tag.id", "must be one of the places in batch.id")
		v.require(tag.MaxLength > idSuffixLength, "batch.tag.max_length", "must be the longest id that the vendor accepts, and over %d", idSuffixLength)
		v.require(v.Upload == nil || v.Upload.Lines, "batch.tag", "needs upload.lines, to find the requests in a file%s", v.dropHint("batch.tag"))
		v.require(v.Submit.Tag == nil && v.Job.Input.At == nil, "batch.tag", "does not go with submit.tag or job.input; remove one%s", v.dropHint("batch.tag"))
	}
	v.route("batch.download", b.Download, "id")
	v.require(b.Download == "" || v.Upload != nil && v.Upload.separate(), "batch.download", "needs an upload with a path%s", v.dropHint("batch"))
}

// answers records which requests of a batch were answered. It keeps a hash for each
// answer, so its size depends on their number and not on their length.
type answers struct {
	spec *batchSpec
	seed maphash.Seed
	// byID counts the answers under each id that no request has claimed yet.
	byID map[uint64]int32
	// inOrder says of each line without an id whether it is an answer.
	inOrder []bool
	// total counts the answers, and requests those that have been looked up.
	total, requests int
}

// readAnswers reads all that was kept of a failed batch's result.
func (f *format) readAnswers(ctx context.Context, failed task.FailedBatch) (*answers, error) {
	a := &answers{spec: f.Batch, seed: maphash.MakeSeed(), byID: map[uint64]int32{}}
	return a, f.eachPart(ctx, failed.Blobs, failed.Task.Content, failed.Outcome, func(part io.Reader) error { return jsonl.EachValue(part, a.add) })
}

// eachPart opens in turn each file of a result, or else the result itself. The outcome may be nil.
func (f *format) eachPart(ctx context.Context, blobs task.Blobs, content task.Content, outcome *task.Outcome, use func(io.Reader) error) error {
	var parts []task.Blob
	isInFiles := f.Result != nil && f.Result.Files != nil // Any other result only links to its files.
	for _, file := range content.Files {
		if isInFiles && file.State == task.FileKept {
			parts = append(parts, file.Blob)
		}
	}
	switch {
	case len(parts) > 0:
	case content.ResultBlob != nil:
		parts = append(parts, *content.ResultBlob)
	case outcome != nil:
		return use(bytes.NewReader(outcome.Result))
	}
	read := func(part task.Blob) error {
		if part.Key == "" && outcome != nil {
			return use(io.NewSectionReader(bytes.NewReader(outcome.Parts), part.Offset, part.Size))
		}
		stored, err := blobs.Open(ctx, part)
		if err != nil {
			return err
		}
		defer stored.Close()
		return use(stored)
	}
	for _, part := range parts {
		if err := read(part); err != nil {
			return err
		}
	}
	return nil
}

func lineOf(value []byte) *message { return &message{body: value, json: string(value)} }

func (a *answers) add(value []byte) error {
	line := lineOf(value)
	isAnswer := a.spec.isAnswer(line)
	if isAnswer {
		a.total++
	}
	if id := line.text(a.spec.ID...); id == "" {
		a.inOrder = append(a.inOrder, isAnswer)
	} else if isAnswer {
		a.byID[maphash.String(a.seed, id)]++
	}
	return nil
}

const errUnmatched = task.NoRetry("its answers cannot be matched to its requests; give each request an id of its own")

// has reports whether the next request of the batch has an answer. Requests without
// an id go by their order, which checkMatched then confirms.
func (a *answers) has(request []byte) (bool, error) {
	id := lineOf(request).text(a.spec.ID...)
	if id == "" {
		a.requests++
		return a.requests <= len(a.inOrder) && a.inOrder[a.requests-1], nil
	}
	key := maphash.String(a.seed, id)
	left, answered := a.byID[key]
	switch {
	case !answered:
		return false, nil
	case left == 0: // More requests than answers have this id.
		return false, errUnmatched
	}
	a.byID[key]--
	return true, nil
}

// checkMatched fails unless each answer has found its request. Otherwise an answered request could be bought again.
func (a *answers) checkMatched() error {
	if slices.Contains(a.inOrder, true) && len(a.inOrder) != a.requests {
		return errUnmatched
	}
	for _, left := range a.byID {
		if left > 0 {
			return errUnmatched
		}
	}
	return nil
}
