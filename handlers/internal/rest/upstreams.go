package rest

import (
	"context"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/handlers/internal/web"
	"github.com/gateway/gateway/internal/access"
	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

func (s *Routes) listUpstreams(c echo.Context) error {
	var list api.UpstreamList
	for _, name := range access.From(c.Request().Context()).Upstreams {
		status, err := s.Query.Status(c.Request().Context(), name)
		if err != nil {
			return err
		}
		list.Upstreams = append(list.Upstreams, status)
	}
	return web.WriteJSON(c, http.StatusOK, list)
}

// upstreamName returns the name in the path.
func (s *Routes) upstreamName(c echo.Context) (string, error) {
	name := c.Param("name")
	if !slices.Contains(s.Config.UpstreamNames(), name) {
		return "", api.NotFound.Errorf("%v", api.NoSuchUpstream(name, access.From(c.Request().Context()).Upstreams))
	}
	return name, nil
}

func (s *Routes) getUpstream(c echo.Context) error {
	name, err := s.upstreamName(c)
	if err != nil {
		return err
	}
	status, err := s.Query.Status(c.Request().Context(), name)
	return reply(c, status, err)
}

func (s *Routes) listRefusals(c echo.Context) error {
	name, err := s.upstreamName(c)
	if err != nil {
		return err
	}
	shared, err := s.Query.Snapshot(c.Request().Context(), name)
	if err != nil {
		return err
	}
	refusals := append([]task.Refusal{}, shared.Refusals...)
	slices.Reverse(refusals)
	return web.WriteJSON(c, http.StatusOK, api.RefusalList{Refusals: refusals})
}

// onUpstream serves an action on the upstream in the path.
func (s *Routes) onUpstream(act func(context.Context, string) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		name, err := s.upstreamName(c)
		if err != nil {
			return err
		}
		if err := act(c.Request().Context(), name); err != nil {
			return err
		}
		return s.getUpstream(c)
	}
}

func (s *Routes) drop(c echo.Context) error {
	n, err := s.Accounts.Drop(c.Request().Context(), c.Param("name"))
	return reply(c, n, err)
}

func (s *Routes) listBudgets(c echo.Context) error {
	budgets, err := s.Query.Budgets(c.Request().Context())
	return reply(c, api.BudgetList{Currency: api.Text(s.Config.Currency), Budgets: budgets}, err)
}

func (s *Routes) listFindings(c echo.Context) error {
	facts, err := s.Query.Facts(c.Request().Context())
	if err != nil {
		return err
	}
	return web.WriteJSON(c, http.StatusOK, api.FindingsOf(facts))
}
