package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// Result copies the result's own bytes.
func (c *Client) Result(ctx context.Context, id task.ID, to io.Writer) error {
	return c.copy(ctx, request{path: taskPath(id, "/result")}, to)
}

// Reply copies the upstream's whole final message.
func (c *Client) Reply(ctx context.Context, id task.ID, to io.Writer) error {
	return c.copy(ctx, request{path: taskPath(id, "/reply")}, to)
}

// File copies one of a task's files.
func (c *Client) File(ctx context.Context, id task.ID, n int, to io.Writer) error {
	return c.copy(ctx, request{path: filePath(id, n)}, to)
}

func filePath(id task.ID, n int) string { return taskPath(id, fmt.Sprint("/files/", n)) }

// AwaitFile returns the task once that file is no longer pending, or the wait is over.
func (c *Client) AwaitFile(ctx context.Context, id task.ID, n int, wait time.Duration) (api.Task, error) {
	waiting, cancel := context.WithTimeout(ctx, wait+callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(waiting, http.MethodGet, c.url(request{path: filePath(id, n), wait: wait}), nil)
	if err != nil {
		return api.Task{}, err
	}
	req.Header.Set("Range", "bytes=0-0")
	if _, err := c.send(req); err != nil && !api.NoResult.Matches(err) {
		return api.Task{}, err
	}
	return c.Get(ctx, id, 0)
}

// copy takes any time, for as long as bytes keep coming.
func (c *Client) copy(ctx context.Context, r request, to io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(callTimeout, func() { cancel(fmt.Errorf("%w at %s in %s", ErrUnreachable, c.base, callTimeout)) })
	defer watchdog.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url(r), nil)
	if err != nil {
		return err
	}
	body, err := c.open(req)
	if err != nil {
		return err
	}
	defer body.Close()
	for {
		watchdog.Reset(callTimeout)
		chunk, err := io.ReadAll(io.LimitReader(body, 256<<10))
		if watchdog.Stop(); err != nil {
			return c.unreachable(ctx, err)
		} else if len(chunk) == 0 {
			return nil
		}
		if _, err := to.Write(chunk); err != nil {
			return err
		}
	}
}

// Upload streams the file that a task needs.
func (c *Client) Upload(ctx context.Context, id task.ID, file task.File) (api.Task, error) {
	return c.upload(ctx, request{method: http.MethodPut, path: taskPath(id, "/file")}, file)
}

// SubmitFile stores a task together with its file.
func (c *Client) SubmitFile(ctx context.Context, r api.TaskRequest, file task.File) (api.Task, error) {
	text, err := encode(r)
	if err != nil {
		return api.Task{}, err
	}
	var frame bytes.Buffer // writing to which never fails
	form := multipart.NewWriter(&frame)
	_ = form.WriteField("task", string(text))
	_, _ = form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {multipart.FileContentDisposition("file", "file")}, "Content-Type": {file.ContentType}})
	head := frame.Len()
	_ = form.Close()
	return c.upload(ctx, request{method: http.MethodPost, path: "/tasks"}, task.File{
		Body: io.MultiReader(bytes.NewReader(frame.Bytes()[:head]), file.Body, bytes.NewReader(frame.Bytes()[head:])),
		Size: int64(frame.Len()) + file.Size, ContentType: form.FormDataContentType(),
	})
}

// upload takes any time, and returns the task that the gateway answers with.
func (c *Client) upload(ctx context.Context, r request, file task.File) (api.Task, error) {
	body := io.NopCloser(file.Body)
	if file.Size == 0 {
		body = http.NoBody // any other would be sent without a length
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.url(r), body)
	if err != nil {
		return api.Task{}, err
	}
	req.ContentLength = file.Size
	if file.ContentType != "" {
		req.Header.Set("Content-Type", file.ContentType)
	}
	reply, err := c.send(req)
	if err != nil {
		return api.Task{}, err
	}
	return decode[api.Task](c, reply)
}
