package task

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// MaxFiles is the most files that a task keeps. Its record lists them all.
const MaxFiles = 25_000

// Link is a file that a result names.
type Link struct {
	URL string
	// Name, Size and ContentType are the file's, if the upstream states them.
	Name        string
	Size        int64
	ContentType string
}

// LinkScan is what one step has found in the pages of a job that still runs.
type LinkScan struct {
	Links []Link
	// Ended is set if no further page is read for now, so that the downloads can begin.
	Ended bool
}

// StoredFile is a file that a result names, and the gateway's copy of it.
type StoredFile struct {
	// Source is the upstream's link.
	Source string
	// Name is the upstream's, or the profile's for a file that is the result itself.
	Name string
	// StatedSize is the size that the upstream gave, if any. A shorter download is incomplete.
	StatedSize int64
	// StatedType is the content type that the result gave for the file, if it gave one.
	StatedType string
	State      FileState
	// Blob is the copy of a file that is kept.
	Blob Blob
	// Page is the first web page that the link gave in place of the file. It is probably an error, but may be what
	// was paid for.
	Page Blob
	// Error says why the file is lost, or why the last attempt at it failed.
	Error string
	// GoneSince is when the link first answered that there is no such file, or else when the file was lost. A
	// lost file has it only for as long as the link is still tried. An early file has it if its last failure was
	// one that a quick retry cannot mend.
	GoneSince Time
}

// Wanted reports whether the file is still to be downloaded. A file that is reported as lost may be, since
// it may only be late, or its server down.
func (f StoredFile) Wanted() bool {
	return f.State == FilePending || f.State == FileLost && f.GoneSince != 0
}

// Downloads reports whether a file is in the task's next round of downloads. An early file whose link was gone or
// refused is tried again only after the next scan, and once the task has ended.
func (t *Task) Downloads(f StoredFile) bool {
	return f.Wanted() && (t.Poll.EarlyRounds == 0 || f.GoneSince == 0)
}

// HasFiles reports whether one of the task's files is in that state.
func (t *Task) HasFiles(state FileState) bool {
	return slices.ContainsFunc(t.Content.Files, func(f StoredFile) bool { return f.State == state })
}

// FileState is where the copying of a StoredFile stands.
type FileState string

// The states of a file.
const (
	FilePending FileState = "pending"
	FileKept    FileState = "kept"
	FileLost    FileState = "lost"
	// FileDeleted is a file of a result that a drop-in client has deleted.
	FileDeleted FileState = "deleted"
)

// Blob refers to bytes in the blob store.
type Blob struct {
	// Key is empty if the bytes are in the Parts of the task's outcome.
	Key string
	// Offset is where the bytes begin, if they are a part of what is under Key.
	Offset, Size int64
	// SHA256 is in hex. A part has none.
	SHA256      string
	ContentType string
}

// FileLostEvent is the Kind of the event for a file that could not be kept.
const FileLostEvent = "task.file_lost"

// LinkError is why a link gave no file. It holds no secret.
type LinkError struct {
	Reason string
	// Gone is set if the server has no such file. Final is set if trying again cannot help.
	Gone, Final bool
	RetryAfter  time.Duration
}

func (e *LinkError) Error() string { return e.Reason }

// ErrTooLarge means that a download is larger than its Bounds allow.
var ErrTooLarge = errors.New("larger than limits.file_size")

// Blobs is the blob store for a call about one task. What is put there lasts as long as the task. An error
// either comes from the reader that was passed in, or wraps ErrArchive.
type Blobs interface {
	Put(context.Context, io.Reader) (Blob, error)
	Open(context.Context, Blob) (io.ReadCloser, error)
}

// Opener begins a download. The context covers its reads too.
type Opener func(context.Context, Bounds) (Stream, error)

// Bounds limit a download, which has no deadline.
type Bounds struct {
	// Stall is the longest wait for the next byte, and Size the most bytes.
	Stall time.Duration
	Size  int64
}

// Stream is a download under way. It returns io.EOF only if the download is complete.
type Stream struct {
	io.ReadCloser
	ContentType string
	// Doubt says why the content is not taken for the file, if it is a web page that may be an error.
	Doubt *LinkError
}

// Blobs returns what the task has in the blob store, each key once.
func (t *Task) Blobs() (blobs []Blob) {
	for _, b := range []*Blob{t.Content.ReplyBlob, t.Content.ResultBlob, t.Content.InputFile, t.Content.InputBlob} {
		if b != nil {
			blobs = append(blobs, *b)
		}
	}
	for _, files := range [][]StoredFile{t.Content.Files, t.Content.EarlyFiles} {
		for _, f := range files {
			blobs = append(blobs, f.Blob, f.Page)
		}
	}
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(blobs, func(b Blob) (repeat bool) {
		repeat, seen[b.Key] = seen[b.Key], true
		return repeat
	})
}

// KeptFiles is a number of kept files, their size, and the cost of their tasks.
type KeptFiles struct {
	Files int
	Bytes int64
	Cost  Amount
}

// Plus returns k plus n times o.
func (k KeptFiles) Plus(n int, o KeptFiles) KeptFiles {
	return KeptFiles{k.Files + n*o.Files, k.Bytes + int64(n)*o.Bytes, k.Cost + Amount(n)*o.Cost}
}

// KeptFiles sums up the task's kept files.
func (t *Task) KeptFiles() (k KeptFiles) {
	for _, f := range t.Content.Files {
		if f.State == FileKept {
			k = KeptFiles{k.Files + 1, k.Bytes + f.Blob.Size, t.Billing.Cost}
		}
	}
	return k
}
