package rest

import (
	"cmp"
	"context"
	"mime"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/handlers/internal/web"
	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

func (s *Routes) getFile(c echo.Context) error {
	return s.withFile(c, func(t *task.Task, f task.StoredFile) error {
		switch f.State {
		case task.FileKept:
			c.Response().Header().Set(echo.HeaderContentDisposition, mime.FormatMediaType("inline", map[string]string{"filename": api.FileName(cmp.Or(f.Name, f.Source))}))
			return s.serveBlob(c, t, f.Blob)
		case task.FileLost:
			if f.Page.Key != "" {
				return api.NoResult.Errorf("the file is lost: %s. That page is kept at %s/reply", f.Error, c.Request().URL.Path)
			}
			return api.NoResult.Errorf("the file is lost: %s", f.Error)
		case task.FileDeleted:
			return api.NotFound.Errorf("a drop-in client has deleted the file")
		default:
			return api.NoResult.Errorf("the file is pending: ?wait waits for it")
		}
	})
}

func (s *Routes) getFileReply(c echo.Context) error {
	return s.withFile(c, func(t *task.Task, f task.StoredFile) error {
		if f.Page.Key == "" {
			return api.NoResult.Errorf("the file is %s, and no web page came in its place", f.State)
		}
		return s.serveBlob(c, t, f.Page)
	})
}

// withFile finds the file that the path names, once it is no longer pending or the ?wait is over.
func (s *Routes) withFile(c echo.Context, serve func(*task.Task, task.StoredFile) error) error {
	n, err := strconv.Atoi(c.Param("n"))
	if err != nil || n < 0 {
		return api.NotFound.Errorf("%.20q is not a file's number: they count from 0", c.Param("n"))
	}
	await := func(ctx context.Context, id task.ID, end time.Time) (*task.Task, error) {
		return s.Query.AwaitFile(ctx, id, n, end)
	}
	return s.whenReady(c, await, func(_ context.Context, t *task.Task) error {
		if err := api.CheckNotErased(t); err != nil {
			return err
		}
		if n >= len(t.Content.Files) {
			return api.NoResult.Errorf("the task is %s, and has no file %d: it has %d, which count from 0", t.State, n, len(t.Content.Files))
		}
		return serve(t, t.Content.Files[n])
	})
}

// links returns where lasting links lead for the client.
func (s *Routes) links(c echo.Context) api.Links { return s.Config.Links(web.Origin(c)) }

// serveBlob streams for as long as the client reads, whatever the deadline of a ?wait.
func (s *Routes) serveBlob(c echo.Context, t *task.Task, b task.Blob) error {
	content, err := s.Query.OpenBlob(c.Request().Context(), t, b)
	if err != nil {
		return err
	}
	defer content.Close()
	return web.ServeBlob(c, content, b)
}
