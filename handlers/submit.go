package handlers

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

const idempotencyKey = "Idempotency-Key"

func (s *Server) submit(c echo.Context) error {
	wait, err := parseWait(c)
	if err != nil {
		return err
	}
	ctx := c.Request().Context()
	var t *task.Task
	var created bool
	if err := withJSON(s, c, func(r api.TaskRequest) (err error) {
		if key := strings.Trim(c.Request().Header.Get(idempotencyKey), `"`); key != "" {
			if r.Key != "" && r.Key != key {
				return api.InvalidRequest.Errorf("key and the %s header differ: give one of them", idempotencyKey)
			}
			r.Key = key
		}
		t, created, err = s.engine.Submit(ctx, r, false)
		return err
	}); err != nil {
		return err
	}

	status := http.StatusOK
	if created {
		status = http.StatusAccepted
	}
	c.Response().Header().Set(echo.HeaderLocation, "/v1/tasks/"+string(t.ID))
	// The task is stored. An error from here on would have a caller without a key buy it again.
	view := api.TaskOf(t)
	if wait > 0 {
		if later, err := s.awaitTask(ctx, t.ID, wait, hasEnded); err == nil {
			t = later
		}
	}
	if whole, err := s.wholeTask(ctx, t); err == nil {
		view = whole
	} else if !created {
		return err
	}
	return writeJSON(c, status, view)
}

func (s *Server) submitBatch(c echo.Context) error {
	if c.Request().Header.Get(idempotencyKey) != "" {
		return api.InvalidRequest.Errorf("a batch takes no %s header: give each task a key", idempotencyKey)
	}
	return withJSON(s, c, func(batch api.Batch) error {
		if batch.Tasks == nil || len(batch.Tasks) > api.MaxBatch {
			return api.InvalidRequest.Errorf("tasks must be an array of up to %d, and has %d", api.MaxBatch, len(batch.Tasks))
		}
		results := make([]api.BatchResult, len(batch.Tasks))
		for i, raw := range batch.Tasks {
			// The rest would each wait for the same store in vain.
			if i > 0 && results[i-1].Error != nil && results[i-1].Error.Code == api.Unavailable {
				results[i] = results[i-1]
				continue
			}
			r, err := api.Decode[api.TaskRequest](raw)
			var t *task.Task
			if err == nil {
				t, _, err = s.engine.Submit(c.Request().Context(), r, true)
			}
			if err != nil {
				results[i].Error = problemOf(err)
			} else {
				results[i].Task = new(api.TaskOf(t))
			}
		}
		return writeJSON(c, http.StatusOK, api.BatchReply{Results: results})
	})
}

func (s *Server) upload(c echo.Context) error {
	r := c.Request()
	id, err := s.taskID(c)
	if err != nil {
		return err
	}
	wait, err := parseWait(c)
	if err != nil {
		return err
	}
	if r.ContentLength < 0 {
		return api.LengthRequired.Errorf("a signed upload URL needs the file's size: send Content-Length, as curl -T FILE does")
	}
	if _, err := s.awaitTask(r.Context(), id, wait, func(t *task.Task) bool {
		return t.Reason != task.NeedsPredecessor && t.Reason != task.ResourceBusy
	}); err != nil {
		return err
	}
	t, err := s.engine.Upload(r.Context(), id, task.File{Body: r.Body, Size: r.ContentLength, ContentType: r.Header.Get(echo.HeaderContentType)})
	if err != nil {
		return err
	}
	return s.writeTask(c, t)
}
