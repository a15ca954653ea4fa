package rest

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/query"
	"github.com/gateway/gateway/internal/task"
)

func (s *Routes) listGroups(c echo.Context) error {
	f, limit, err := s.parsePage(c)
	if err != nil {
		return err
	}
	list, err := s.Query.FindGroups(c.Request().Context(), query.GroupSearch{App: f.App, Cursor: c.QueryParam("cursor"), Limit: limit})
	return reply(c, list, err)
}

func (s *Routes) getGroup(c echo.Context) error {
	id, idErr := s.groupID(c)
	wait, waitErr := parseWait(c)
	if err := errors.Join(idErr, waitErr); err != nil {
		return err
	}
	return s.writeGroup(c, id, query.WaitEnd(wait))
}

func (s *Routes) closeGroup(c echo.Context) error { return s.changeGroup(c, s.Tasks.CloseGroup) }

func (s *Routes) openGroup(c echo.Context) error { return s.changeGroup(c, s.Tasks.OpenGroup) }

func (s *Routes) changeGroup(c echo.Context, change func(context.Context, task.GroupID) error) error {
	id, err := s.groupID(c)
	if err == nil {
		err = change(c.Request().Context(), id)
	}
	if err != nil {
		return err
	}
	return s.writeGroup(c, id, time.Time{})
}

func (s *Routes) writeGroup(c echo.Context, id task.GroupID, end time.Time) error {
	ctx, cancel := query.AnswerBy(c.Request().Context(), end)
	defer cancel()
	group, err := s.Query.Group(ctx, id, end)
	return reply(c, group, err)
}

// groupID names the caller's own group or, for an operator, that of ?app.
func (s *Routes) groupID(c echo.Context) (task.GroupID, error) {
	name := c.Param("name")
	if c.Request().URL.RawPath != "" { // only then has Echo left it escaped
		name, _ = url.PathUnescape(name) // net/http has checked it
	}
	f, err := s.Query.ParseFilter(c.Request().Context(), c.QueryParams())
	app, _ := f.Owner()
	return task.GroupID{App: app, Name: name}, err
}
