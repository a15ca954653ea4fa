package handlers

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// onOne serves an action on the task in the path.
func (s *Server) onOne(act func(context.Context, task.ID) (*task.Task, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		id, err := s.taskID(c)
		if err != nil {
			return err
		}
		t, err := act(c.Request().Context(), id)
		if err != nil {
			return err
		}
		return s.writeTask(c, t)
	}
}

// needsFilter keeps an action from reaching everything by an oversight.
func needsFilter(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if len(c.QueryParams()) == 0 {
			return api.InvalidRequest.Errorf("give at least one filter in the query, such as ?upstream=NAME or ?label=NAME:VALUE; the route takes no body")
		}
		return next(c)
	}
}

// onAll serves an action on the tasks that the filters select.
func (s *Server) onAll(act func(context.Context, task.Filter) (api.Bulk, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := s.refuseFiltersInBody(c); err != nil {
			return err
		}
		f, err := s.parseFilter(c.QueryParams())
		if err != nil {
			return err
		}
		n, err := act(c.Request().Context(), f)
		if err != nil {
			return err
		}
		return writeJSON(c, http.StatusOK, n)
	}
}

func (s *Server) resolve(c echo.Context) error {
	return withJSON(s, c, func(r api.Resolution) error {
		return s.onOne(func(ctx context.Context, id task.ID) (*task.Task, error) { return s.engine.Resolve(ctx, id, r) })(c)
	})
}
