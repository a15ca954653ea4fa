package handlers

import (
	"cmp"
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// wholeTask returns the task with its input and result.
func (s *Server) wholeTask(ctx context.Context, t *task.Task) (api.Task, error) {
	view := api.TaskOf(t)
	input, outcome, err := s.store.Bodies(ctx, t.ID)
	if !t.State.Final() {
		outcome = nil // it has come since the task was read
	}
	view.SetInput(input)
	view.SetResult(outcome)
	return view, err
}

func (s *Server) writeTask(c echo.Context, t *task.Task) error {
	view, err := s.wholeTask(c.Request().Context(), t)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, view)
}

// loadTask returns the task in the path, after any ?wait.
func (s *Server) loadTask(c echo.Context) (*task.Task, error) {
	id, err := s.taskID(c)
	if err != nil {
		return nil, err
	}
	wait, err := parseWait(c)
	if err != nil {
		return nil, err
	}
	return s.awaitTask(c.Request().Context(), id, wait, hasEnded)
}

func (s *Server) getTask(c echo.Context) error {
	t, err := s.loadTask(c)
	if err != nil {
		return err
	}
	return s.writeTask(c, t)
}

func (s *Server) getHistory(c echo.Context) error {
	t, err := s.loadTask(c)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, api.HistoryOf(t))
}

func (s *Server) getResult(c echo.Context) error {
	return s.writeOutcome(c, "result", func(o *task.Outcome) []byte { return o.Result })
}

func (s *Server) getReply(c echo.Context) error {
	return s.writeOutcome(c, "final reply", func(o *task.Outcome) []byte { return o.Reply })
}

func (s *Server) writeOutcome(c echo.Context, name string, part func(*task.Outcome) []byte) error {
	t, err := s.loadTask(c)
	if err != nil {
		return err
	}
	outcome, err := s.store.Outcome(c.Request().Context(), t.ID)
	if err != nil {
		return err
	}
	if outcome != nil && len(part(outcome)) == 0 && len(outcome.Reply) > 0 {
		return api.NoResult.Errorf("the task is %s, and has no %s; the upstream's whole reply is at /reply", t.State, name)
	} else if outcome == nil || len(part(outcome)) == 0 {
		return api.NoResult.Errorf("the task is %s, and has no %s", t.State, name)
	}
	// The upstream chose these bytes and their type, and the console shares this origin.
	c.Response().Header().Set(echo.HeaderContentSecurityPolicy, "sandbox; default-src 'none'")
	return c.Blob(http.StatusOK, cmp.Or(outcome.ContentType, echo.MIMEApplicationJSON), part(outcome))
}

// page returns the tasks that the request's filters, limit and cursor select.
func (s *Server) page(c echo.Context, deadDeliveries bool) (tasks []*task.Task, next string, err error) {
	f, err := s.parseFilter(c.QueryParams())
	if err != nil {
		return nil, "", err
	}
	limit, err := parseLimit(c)
	if err != nil {
		return nil, "", err
	}
	f.DeadDeliveries = deadDeliveries
	return s.store.List(c.Request().Context(), f, c.QueryParam("cursor"), limit)
}

func (s *Server) listTasks(c echo.Context) error {
	tasks, next, err := s.page(c, false)
	if err != nil {
		return err
	}
	list := api.TaskList{Tasks: make([]api.Task, len(tasks)), NextCursor: api.Text(next)}
	for i, t := range tasks {
		list.Tasks[i] = api.TaskOf(t)
	}
	return writeJSON(c, http.StatusOK, list)
}

func (s *Server) countTasks(c echo.Context) error {
	f, err := s.parseFilter(c.QueryParams())
	if err != nil {
		return err
	}
	counts, err := s.store.Count(c.Request().Context(), f)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, api.Counts{Counts: counts})
}
