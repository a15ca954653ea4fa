package morelogin

import (
	"context"
	"net/http"
	"strconv"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

// Nothing that goes wrong with the file itself fails the task or pauses the
// upstream: the caller can send it again, and the object store is not the API.

func checkSized(file *task.File) *fault {
	if file.Size < 0 {
		return newFault(task.Deferred, "the file needs a Content-Length: object stores take no chunked upload")
	}
	return nil
}

// postBeforeUpload is post with a time limit, which an upload step lacks.
func (s *session) postBeforeUpload(ctx context.Context, path string, body object) (reply, *fault) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.post(ctx, path, body)
}

// put streams the file to a signed URL, without the API's credentials or budget.
func (s *session) put(ctx context.Context, signedURL string, file *task.File) *fault {
	request := upstream.Request{Method: http.MethodPut, URL: signedURL, Body: file.Body, Size: file.Size}
	if file.Size == 0 {
		request.Body = http.NoBody
	}
	if file.ContentType != "" {
		request.Header = http.Header{"Content-Type": {file.ContentType}}
	}
	got, err := s.account.Client.Do(ctx, request)
	switch {
	case err != nil:
		return newFault(task.NoAnswer, "PUT to the signed URL: "+err.Error())
	case got.Status/100 != 2:
		return newFault(task.NoAnswer, "PUT to the signed URL: HTTP "+strconv.Itoa(got.Status))
	default:
		return nil
	}
}
