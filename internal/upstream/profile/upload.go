package profile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/internal/upstream/jsonl"
)

// uploadCall says what becomes of the caller's file. With a path it is uploaded
// before the submit, and otherwise it goes with the submit.
type uploadCall struct {
	Call call `yaml:",inline"`
	// Into is the member of the submit that gets the upload's id, or the file itself.
	Into member `yaml:"into"`
	// A task waits for a file if its input lacks Into and Unless, and the file is not Optional.
	Unless   []member `yaml:"unless"`
	Optional bool     `yaml:"optional"`
	// Part names the file's part of a multipart upload. Without one, the file is the body.
	Part string `yaml:"part"`
	// Lines is set if the file is JSON Lines.
	Lines bool `yaml:"lines"`
	// FirstLine gives members of the submit, where the input lacks them, from places in the file's first line.
	FirstLine map[member]source `yaml:"first_line"`
}

func (u *uploadCall) separate() bool { return len(u.Call.Path) > 0 }

// fileName returns the name of the file that an input needs, or "" if it needs none.
// An input gives one as curl does: "@talk.mp3".
func (u *uploadCall) fileName(input []byte) string {
	if u == nil {
		return ""
	}
	given := func(m member) bool { return m.in(input).Type != gjson.Null }
	switch name, named := strings.CutPrefix(u.Into.in(input).Str, "@"); {
	case named && usableID(name) != "":
		return path.Base(name)
	case u.Optional || given(u.Into) || slices.ContainsFunc(u.Unless, given):
		return ""
	case u.Lines:
		return "requests.jsonl"
	default:
		return "file"
	}
}

// uploader takes the caller's file, and gets it to the vendor.
type uploader struct{ *binding }

// takeFile stores the caller's file, where it waits for its task's turn and for any
// later attempt.
func (u uploader) takeFile(ctx context.Context, c task.Call, state *vendorState) task.Observation {
	if c.File.Size > c.Bounds.Size {
		return u.client.observe(errFileTooLarge)
	}
	blob, err := c.Blobs.Put(ctx, http.MaxBytesReader(nil, io.NopCloser(c.File.Body), c.Bounds.Size))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return u.client.observe(errFileTooLarge)
	} else if err != nil {
		return u.client.observe(err)
	}
	blob.ContentType = u.typeOf(state.FileName, c.File.ContentType)
	// A mistake is told now, while the caller listens.
	content, size, err := u.storedFile(ctx, c.Blobs, blob, c.Tasks[0], *state).open()
	if err != nil {
		return u.client.observe(err)
	}
	_ = content.Close() // it was only read
	if size == 0 {
		return u.client.observe(jsonl.ErrEmpty)
	}
	return task.Observation{Verdict: task.Advanced, InputFile: &blob}
}

const errFileTooLarge = jsonl.BadFile("the file is larger than limits.file_size")

func (u uploader) typeOf(name, given string) string {
	if u.Upload.Lines {
		return "application/jsonl"
	}
	// curl calls any file that it sends a form.
	if mediaType, _, _ := mime.ParseMediaType(given); mediaType == "" || mediaType == "application/x-www-form-urlencoded" {
		given = ""
	}
	return cmp.Or(mime.TypeByExtension(path.Ext(name)), given, "application/octet-stream")
}

// storedFile returns the attachment for a task's file in the blob store.
func (u uploader) storedFile(ctx context.Context, blobs task.Blobs, blob task.Blob, t *task.Task, state vendorState) *attachment {
	separator := "\n"
	if !u.Upload.separate() && u.Submit.Call.Encoding != asMultipart {
		separator = ","
	}
	open := func() (io.ReadCloser, error) {
		content, err := blobs.Open(ctx, blob)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, jsonl.BadFile("the task's file is no longer kept")
		} else if err != nil || !u.Upload.Lines {
			return content, err
		}
		return upstream.ReadCloser{Reader: jsonl.JoinEdited(content, separator, u.idTaggerFor(t, state).tagLine), Closer: content}, nil
	}
	return &attachment{at: u.Upload.Into, name: state.FileName, contentType: blob.ContentType, open: func() (io.ReadCloser, int64, error) {
		size := blob.Size
		content, err := open()
		if err == nil && u.Upload.Lines { // tidying the lines changes their size
			size, err = io.Copy(io.Discard, content)
			if _ = content.Close(); err == nil {
				content, err = open()
			}
		}
		if _, bad := errors.AsType[jsonl.BadFile](err); err != nil && !bad {
			err = upstream.NotSent{Detail: err.Error()}
		}
		return content, size, err
	}}
}

// uploadStored has no deadline, other than that the upload must keep moving.
func (u uploader) uploadStored(ctx context.Context, c task.Call, state *vendorState) task.Observation {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.Bounds.Stall, func() { cancel(fmt.Errorf("no progress for %s", c.Bounds.Stall)) })
	defer watchdog.Stop()
	blobs := watchedBlobs{c.Blobs, func() { watchdog.Reset(c.Bounds.Stall) }}
	file := *c.Tasks[0].Content.InputFile
	var err error
	// If the file is gone, the upload says so.
	if state.FromFile, err = u.Upload.fromFirstLine(ctx, blobs, file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return u.client.observe(err)
	}
	return u.upload(ctx, state, u.storedFile(ctx, blobs, file, c.Tasks[0], *state))
}

// upload buys nothing, so one whose reply is lost is simply made again.
func (u uploader) upload(ctx context.Context, state *vendorState, file *attachment) task.Observation {
	r := u.urls.newRequest(uploadStep, "", *state)
	if r.err != nil {
		return invalidRequest(r.err)
	}
	if r.file, r.encoding = file, asFile; u.Upload.Part != "" {
		file.at, r.encoding = member(u.Upload.Part), asMultipart
	}
	msg, err := u.client.send(ctx, r)
	if err != nil {
		return u.client.observe(err)
	}
	return u.readUpload(msg, state).Observation
}

func (u uploader) readUpload(msg *message, state *vendorState) interpretation {
	f := u.readers[uploadStep].read(msg)
	deferIfBlocked(&f, msg, len(state.Params) == 0)
	switch {
	case f.Verdict == task.Accepted && f.UpstreamID != "":
		state.FileID, state.UploadedAt, f.Verdict = f.UpstreamID, task.Now(), task.Advanced
	case f.Verdict != task.Deferred && f.Verdict != task.Rejected:
		f.Verdict, f.Detail = task.NoAnswer, cmp.Or(f.Detail, "the upload's reply has no id")
	}
	f.UpstreamID = "" // it is the file's
	return f
}

// attach gives a submit the caller's file, or its id.
func (u uploader) attach(ctx context.Context, r *request, c task.Call, state vendorState) {
	if state.FileName == "" || u.Upload == nil || r.err != nil {
		return
	}
	if r.remove(u.Upload.Into); state.FileID != "" {
		r.add(u.Upload.Into, state.FileID)
	} else if blob := c.Tasks[0].Content.InputFile; blob != nil {
		r.file = u.storedFile(ctx, c.Blobs, *blob, c.Tasks[0], state)
	}
}

// fromFirstLine returns the members of the submit that the first line of the task's file supplies.
func (u *uploadCall) fromFirstLine(ctx context.Context, blobs task.Blobs, file task.Blob) (map[member]string, error) {
	if len(u.FirstLine) == 0 {
		return nil, nil
	}
	content, err := blobs.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	first, err := bufio.NewReader(jsonl.Join(content, "\n")).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	members := map[member]string{}
	for name, place := range u.FirstLine {
		if value := lineOf(first).text(place); usableID(value) != "" {
			members[name] = value
		}
	}
	return members, nil
}
