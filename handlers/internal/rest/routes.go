// Package rest is the API under /v1, as handlers/openapi.yaml describes it. It reads
// through internal/query, and writes through the engine's parts.
package rest

import (
	"context"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/handlers/internal/web"
	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/query"
	"github.com/gateway/gateway/internal/task"
)

// Intake turns requests into tasks. It checks the caller in the context.
type Intake interface {
	Submit(context.Context, api.TaskRequest) (t *task.Task, created bool, err error)
	SubmitFile(context.Context, api.TaskRequest, task.File) (t *task.Task, created bool, err error)
	SubmitAll(context.Context, []api.TaskRequest) []api.Submitted
	DryRun() func(context.Context, []api.TaskRequest) []api.Submitted
	Upload(context.Context, task.ID, task.File) (*task.Task, error)
	NoteUsed(context.Context, *task.Task)
}

// Routes serves the API.
type Routes struct {
	Config     *config.Config
	Vendors    map[string]task.Upstream
	Intake     Intake
	Tasks      web.Tasks
	Deliveries web.Deliveries
	Accounts   web.Accounts
	Audits     Audits
	Query      *query.Reader
	Web        *web.Server
}

// reply answers 200 with the body, unless reading it failed.
func reply[T any](c echo.Context, body T, err error) error {
	if err != nil {
		return err
	}
	return web.WriteJSON(c, http.StatusOK, body)
}

// Mount adds the routes, behind the middleware. Each names the parameters that it takes.
func (s *Routes) Mount(e *echo.Echo, middleware ...echo.MiddlewareFunc) {
	v1 := func(method, path string, handler echo.HandlerFunc, parameters ...string) {
		e.Add(method, "/v1"+path, handler, append(slices.Clone(middleware), allowQuery(parameters))...)
	}
	filters := func(more ...string) []string {
		return append(more, "upstream", "state", "key", "upstream_id", "label", "group", "app", "settled_by", "since", "until")
	}
	const get, post = http.MethodGet, http.MethodPost
	v1(post, "/tasks", s.submit, "wait")
	v1(post, "/tasks/batch", s.submitBatch, "dry_run")
	v1(get, "/tasks", s.listTasks, filters("limit", "cursor")...)
	v1(get, "/tasks/counts", s.countTasks, filters("by")...)
	v1(post, "/tasks/poll", needsFilter(s.onAll(s.Tasks.PollAll)), filters()...)
	v1(post, "/tasks/cancel", needsFilter(s.onAll(s.Tasks.CancelAll)), filters()...)
	v1(post, "/tasks/retry", needsFilter(s.onAll(s.Tasks.RetryAll)), filters()...)
	v1(post, "/tasks/erase", needsFilter(s.onAll(s.Tasks.EraseAll)), filters()...)
	v1(get, "/tasks/:id", s.getTask, "wait")
	v1(http.MethodDelete, "/tasks/:id", s.onOne(s.Tasks.Erase))
	v1(get, "/tasks/:id/result", s.getResult, "wait")
	v1(get, "/tasks/:id/reply", s.getReply, "wait")
	v1(get, "/tasks/:id/files/:n", s.getFile, "wait")
	v1(get, "/tasks/:id/files/:n/reply", s.getFileReply)
	v1(get, "/tasks/:id/history", s.getHistory)
	v1(get, "/tasks/:id/candidates", s.listCandidates)
	v1(post, "/tasks/:id/poll", s.onOne(s.Tasks.Poll))
	v1(post, "/tasks/:id/cancel", s.onOne(s.Tasks.Cancel))
	v1(post, "/tasks/:id/retry", s.onOne(s.Tasks.Retry))
	v1(post, "/tasks/:id/resolve", s.resolve)
	v1(http.MethodPut, "/tasks/:id/file", s.upload, "wait")

	v1(get, "/groups", s.listGroups, "app", "limit", "cursor")
	v1(get, "/groups/:name", s.getGroup, "app", "wait")
	v1(post, "/groups/:name/close", s.closeGroup, "app")
	v1(post, "/groups/:name/open", s.openGroup, "app")
	v1(get, "/costs", s.getCosts, "by", "since", "until", "upstream", "app", "group", "model", "label")
	v1(get, "/budgets", s.listBudgets)

	v1(get, "/events", s.listEvents, "upstream", "type", "label", "cursor", "limit", "wait")
	v1(get, "/deliveries", s.listDeliveries, "upstream", "subscriber", "label", "cursor", "limit")
	v1(post, "/deliveries/replay", s.replay, "upstream", "subscriber", "label", "to")
	v1(post, "/deliveries/discard", needsFilter(s.onDeliveries(s.Deliveries.Discard)), "upstream", "subscriber", "label")
	v1(post, "/deliveries/:event_id/replay", s.replay, "subscriber", "to")
	v1(post, "/deliveries/:event_id/discard", s.onDeliveries(s.Deliveries.Discard), "subscriber")

	v1(get, "/findings", s.listFindings)
	v1(get, "/upstreams", s.listUpstreams)
	v1(get, "/upstreams/:name", s.getUpstream)
	v1(get, "/upstreams/:name/refusals", s.listRefusals)
	v1(get, "/upstreams/:name/relay", s.getRelay, "app")
	v1(post, "/upstreams/:name/pause", s.onUpstream(s.Accounts.Pause))
	v1(post, "/upstreams/:name/resume", s.onUpstream(s.Accounts.Resume))
	v1(post, "/upstreams/:name/drop", s.drop)
	v1(post, "/upstreams/:name/audit", s.audit, "since", "adopt")
	v1(get, "/upstreams/:name/audit", s.getAudit)
	v1(post, "/upstreams/:name/audit/acknowledge", s.acknowledge)
}
