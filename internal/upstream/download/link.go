package download

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

// maxContentType bounds what a server can make a task's record hold.
const maxContentType = 200

// Source is a link, with what its vendor allows.
type Source struct {
	task.Link
	// Allow says which hosts are the vendor's. The account's file_hosts are allowed too.
	Allow       func(*url.URL) bool
	Credentials http.Header
	// Public allows any other HTTPS host that has a public address.
	Public bool
	// HTML is set if the file may be a web page. StoredHTML allows one only if it comes with
	// a validator, as an object in a store does, and is not the server's error page.
	HTML, StoredHTML bool
}

// Open begins the download. Its error is a *task.LinkError.
func (s Source) Open(ctx context.Context, account upstream.Account, b task.Bounds) (task.Stream, error) {
	r := Request{
		Transport: account.Client.Transport, URL: s.URL, Credentials: s.Credentials, Stall: b.Stall, Limit: b.Size,
		Allow: func(u *url.URL) bool { return s.Allow(u) || account.FileHosts.Allow(u) },
	}
	if s.Public {
		r.Public = account.Client.Public
	}
	file, err := Open(ctx, r)
	if err != nil {
		return task.Stream{}, linkError(err, account.Scrubber())
	}
	if err = file.CheckContent(); errors.Is(err, ErrPage) {
		err = s.checkPage(ctx, file)
	}
	stream := task.Stream{ContentType: file.ContentType, ReadCloser: file}
	switch {
	case errors.Is(err, ErrPage):
		stream.Doubt = linkError(err, account.Scrubber())
	case err != nil:
		_ = file.Close() // it cannot fail
		return task.Stream{}, linkError(err, account.Scrubber())
	default:
		stream.ReadCloser = upstream.ReadCloser{Reader: Measure{Bytes: s.Size}.Check(file, file.Resume), Closer: file}
	}
	if _, _, err := mime.ParseMediaType(stream.ContentType); err != nil || len(stream.ContentType) > maxContentType {
		stream.ContentType = "application/octet-stream"
	}
	return stream, nil
}

func linkError(err error, scrub upstream.Scrubber) *task.LinkError {
	e := &task.LinkError{Reason: scrub.String(err.Error()), Final: errors.Is(err, task.ErrTooLarge)}
	if isUnlisted(err) {
		e.Reason, e.Final = e.Reason+"; if it is the upstream's, add it to file_hosts", true
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		e.Gone = status.Status == http.StatusNotFound || status.Status == http.StatusGone || status.Expired
		e.RetryAfter = upstream.RetryAfter(status.Header, time.Now())
	}
	return e
}

func isUnlisted(err error) bool {
	_, unlisted := errors.AsType[*HostError](err)
	return unlisted || errors.Is(err, upstream.ErrNotPublic)
}
