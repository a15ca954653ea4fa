package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/console"
)

func (s *Server) mountConsole(e *echo.Echo) {
	pages := &console.Console{
		Config: s.config, Engine: s.engine, Store: s.store,
		ParseFilter: s.parseFilter, TaskID: s.taskID, Explain: s.explainOnPage,
	}
	pages.Mount(e, s.guard, s.whenStarted)
}

// explainOnPage logs the cause of an error that the page does not give.
func (s *Server) explainOnPage(c echo.Context, err error) *api.Problem {
	problem := problemOf(err)
	if problem.Status >= http.StatusInternalServerError && c.Request().Context().Err() == nil {
		s.log.Warn("request failed", "route", c.Request().Method+" "+c.Path(), "error", err)
	}
	return problem
}
