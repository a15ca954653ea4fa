package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/console"
)

func (s *Server) mountConsole(e *echo.Echo) {
	pages := &console.Console{
		Config: s.config, Engine: s.engine, Store: s.store,
		ParseFilter: s.parseFilter, TaskID: s.taskID, Explain: s.report,
	}
	pages.Mount(e, s.guard, s.whenStarted)
}
