package handlers_test

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	gt "github.com/gateway/gateway/internal/testkit/gatewaytest"
)

// statuses are what a route answers to each kind of caller. What it is asked about
// belongs to the owner, and the read-only caller is the owner with read_only set.
type statuses struct{ operator, owner, other, readOnly, nobody int }

var (
	readsOne  = statuses{200, 200, 404, 200, 401}
	readsAll  = statuses{200, 200, 200, 200, 401}
	writesOne = statuses{200, 200, 404, 403, 401}
	writesAll = statuses{200, 200, 200, 403, 401}
	operates  = statuses{200, 403, 403, 403, 401}
	public    = statuses{200, 200, 200, 200, 200}
)

// expectation is a request, in which {names} stand for the parts of a fixture.
type expectation struct {
	path, body string
	statuses
}

// expectations has every route of openapi.yaml on api_listen.
var expectations = map[string]expectation{
	"POST /v1/tasks":              {"/v1/tasks", adding(`"after":"{open}"`, gt.Prompt("p", "")), statuses{202, 202, 400, 403, 401}},
	"POST /v1/tasks/batch":        {"/v1/tasks/batch?dry_run=true", `{"tasks":[` + adding(`"key":"{key}"`, gt.Prompt("p", "")) + `]}`, writesAll},
	"GET /v1/tasks":               {"/v1/tasks", "", readsAll},
	"GET /v1/tasks/counts":        {"/v1/tasks/counts?by=app", "", readsAll},
	"POST /v1/tasks/poll":         {"/v1/tasks/poll?label=of:{key}", "", writesAll},
	"POST /v1/tasks/cancel":       {"/v1/tasks/cancel?label=of:{key}", "", writesAll},
	"POST /v1/tasks/retry":        {"/v1/tasks/retry?label=of:{key}", "", writesAll},
	"POST /v1/tasks/erase":        {"/v1/tasks/erase?label=of:{key}", "", writesAll},
	"DELETE /v1/tasks/{id}":       {"/v1/tasks/{failed}", "", writesOne},
	"POST /v1/tasks/{id}/retry":   {"/v1/tasks/{failed}/retry", "", writesOne},
	"GET /v1/tasks/{id}":          {"/v1/tasks/{done}?wait=1s", "", readsOne},
	"GET /v1/tasks/{id}/result":   {"/v1/tasks/{done}/result", "", readsOne},
	"GET /v1/tasks/{id}/reply":    {"/v1/tasks/{done}/reply", "", readsOne},
	"GET /v1/tasks/{id}/history":  {"/v1/tasks/{done}/history", "", readsOne},
	"POST /v1/tasks/{id}/poll":    {"/v1/tasks/{open}/poll", "", writesOne},
	"POST /v1/tasks/{id}/cancel":  {"/v1/tasks/{waiting}/cancel", "", writesOne},
	"POST /v1/tasks/{id}/resolve": {"/v1/tasks/{expired}/resolve", `{"state":"failed"}`, writesOne},
	"PUT /v1/tasks/{id}/file":     {"/v1/tasks/{upload}/file", "picture", writesOne},
	"GET /v1/events":              {"/v1/events", "", readsAll},
	"GET /v1/deliveries":          {"/v1/deliveries", "", readsAll},
	"POST /v1/deliveries/replay":  {"/v1/deliveries/replay?label=of:{key}", "", writesAll},
	"POST /v1/deliveries/discard": {"/v1/deliveries/discard?label=of:{key}", "", writesAll},

	"GET /v1/tasks/{id}/candidates":          {"/v1/tasks/{done}/candidates", "", statuses{409, 403, 403, 403, 401}},
	"GET /v1/tasks/{id}/files/{n}":           {"/v1/tasks/{linked}/files/0", "", readsOne},
	"GET /v1/tasks/{id}/files/{n}/reply":     {"/v1/tasks/{linked}/files/0/reply", "", statuses{404, 404, 404, 404, 401}},
	"POST /v1/deliveries/{event_id}/replay":  {"/v1/deliveries/{done}_1_succeeded/replay", "", writesOne},
	"POST /v1/deliveries/{event_id}/discard": {"/v1/deliveries/{done}_1_succeeded/discard", "", writesOne},

	"GET /v1/costs":                {"/v1/costs", "", readsAll},
	"GET /v1/budgets":              {"/v1/budgets", "", readsAll},
	"GET /v1/groups":               {"/v1/groups", "", readsAll},
	"GET /v1/groups/{name}":        {"/v1/groups/{key}?app=reports", "{grouped}", statuses{200, 200, 403, 200, 401}},
	"POST /v1/groups/{name}/close": {"/v1/groups/{key}/close?app=reports", "{grouped}", statuses{200, 200, 403, 403, 401}},
	"POST /v1/groups/{name}/open":  {"/v1/groups/{key}/open?app=reports", "{grouped}", statuses{200, 200, 403, 403, 401}},

	"POST /v1/upstreams/{name}/audit":             {"/v1/upstreams/answers/audit?adopt=true", "", operates},
	"GET /v1/upstreams/{name}/audit":              {"/v1/upstreams/monitor/audit", "", statuses{404, 403, 403, 403, 401}},
	"POST /v1/upstreams/{name}/audit/acknowledge": {"/v1/upstreams/monitor/audit/acknowledge", `{"all":true}`, statuses{404, 403, 403, 403, 401}},

	"GET /v1/findings":                  {"/v1/findings", "", readsAll},
	"GET /v1/upstreams":                 {"/v1/upstreams", "", readsAll},
	"GET /v1/upstreams/{name}":          {"/v1/upstreams/answers", "", readsAll},
	"GET /v1/upstreams/{name}/refusals": {"/v1/upstreams/answers/refusals", "", operates},
	"GET /v1/upstreams/{name}/relay":    {"/v1/upstreams/images/relay?app=reports", "", statuses{200, 200, 403, 403, 401}},
	"POST /v1/upstreams/{name}/pause":   {"/v1/upstreams/monitor/pause", "", operates},
	"POST /v1/upstreams/{name}/resume":  {"/v1/upstreams/monitor/resume", "", operates},
	"POST /v1/upstreams/{name}/drop":    {"/v1/upstreams/answers/drop", "", statuses{409, 403, 403, 403, 401}},
	"GET /files/{secret}/{name}":        {"/files/{linked}-0-AAAAAAAAAAAAAAAAAAAAAAAAAA/out-0.png", "", statuses{404, 404, 404, 404, 404}},
	"GET /metrics":                      {"/metrics", "", operates},
	"GET /healthz":                      {"/healthz", "", public},
	"GET /readyz":                       {"/readyz", "", public},
	"GET /openapi.yaml":                 {"/openapi.yaml", "", public},
}

// fixtureTasks are the requests for the parts of a fixture.
var fixtureTasks = map[string]string{
	"{done}":    adding(`"key":"{key}"`, gt.Prompt("{key}", "")),
	"{failed}":  gt.Prompt("{key}", `"fail":true`),
	"{grouped}": adding(`"group":"{key}"`, gt.Prompt("{key}", "")),
	"{open}":    gt.Prompt("{key}", `"duration":"1000h"`),
	"{waiting}": adding(`"after":"{open}"`, gt.Prompt("{key}", "")),
	"{expired}": `{"upstream":"answers","upstream_id":"{key}","give_up_after":"1s"}`,
	"{linked}":  `{"upstream":"images","input":{"version":"v","input":{"sandbox":{"files":1}}}}`,
	"{upload}":  storageUpload,
}

// fixture maps each {name} to what it stands for.
type fixture map[string]string

// newFixture makes, as the holder of the token, the tasks whose names are in the text.
func newFixture(g *gt.Gateway, token, key, text string) fixture {
	g.Token = token
	f := fixture{"{key}": key}
	var add func(text string)
	add = func(text string) {
		for _, name := range slices.Sorted(maps.Keys(fixtureTasks)) {
			if request := fixtureTasks[name]; f[name] == "" && strings.Contains(text, name) {
				add(request)
				f[name] = string(g.Submit(f.fill(adding(`"labels":{"of":"{key}"}`, request))).ID)
			}
		}
	}
	if add(text); len(f) > 1 {
		time.Sleep(10 * time.Second)
	}
	return f
}

var everyTask = strings.Join(slices.Collect(maps.Keys(fixtureTasks)), "")

func (f fixture) fill(text string) string {
	for name, value := range f {
		text = strings.ReplaceAll(text, name, value)
	}
	return text
}

func (f fixture) ask(g *gt.Gateway, token, route string) gt.Reply {
	method, _, _ := strings.Cut(route, " ")
	g.Token = token
	return g.Do(method, f.fill(expectations[route].path), f.fill(expectations[route].body))
}

var routes = slices.Sorted(maps.Keys(expectations))

func TestEveryRouteHasAnExpectation(t *testing.T) {
	onAPI := slices.DeleteFunc(slices.Collect(maps.Keys(operations)), func(name string) bool { return strings.Contains(name, " /hooks/") })
	assert.ElementsMatch(t, onAPI, routes)
}

func TestEveryRouteAsAnOperatorAndAsTheOwner(t *testing.T) {
	runChecked(t, gt.Options{Config: appsConfig}, func(t *testing.T, g *gt.Gateway) {
		for i, route := range routes {
			want := expectations[route]
			for token, status := range map[string]int{apiToken: want.operator, reportsToken: want.owner} {
				reply := newFixture(g, reportsToken, fmt.Sprint(token[:5], i), want.path+want.body).ask(g, token, route)
				assert.Equal(t, status, reply.Status, "%s with %s: %s", route, token, reply.Body)
			}
		}
	})
}

// anyCursor matches one of an application, which is encrypted anew each time.
var anyCursor = regexp.MustCompile(`"next_cursor":"[^"]*"`)

// Another application must not be able to tell the owner's tasks from none at all.
func TestEveryRouteAsAnotherApplication(t *testing.T) {
	runChecked(t, gt.Options{Config: appsConfig}, func(t *testing.T, g *gt.Gateway) {
		newFixture(g, billingToken, "own", everyTask)
		absent := fixture{"{key}": "secret"}
		for name := range fixtureTasks {
			absent[name] = noTask
		}
		before := map[string]string{}
		for _, route := range routes {
			before[route] = anyCursor.ReplaceAllString(absent.ask(g, billingToken, route).Body, "")
		}

		f := newFixture(g, reportsToken, "secret", everyTask)
		defer unchanged(t, g)()
		for _, route := range routes {
			reply := f.ask(g, billingToken, route)
			assert.Equal(t, expectations[route].other, reply.Status, "%s: %s", route, reply.Body)
			quoted := strings.ReplaceAll(reply.Body, f["{open}"], noTask) // a refused after is quoted back
			assert.Equal(t, before[route], anyCursor.ReplaceAllString(quoted, ""), route)
		}
	})
}

func TestEveryRouteAsAReadOnlyTokenAndAsNoOne(t *testing.T) {
	runChecked(t, gt.Options{Config: appsConfig}, func(t *testing.T, g *gt.Gateway) {
		f := newFixture(g, reportsToken, "secret", everyTask)
		g.Reconfigure(strings.Replace(appsConfig, "read_only: false", "read_only: true", 1))
		defer unchanged(t, g)()
		for _, route := range routes {
			assert.Equal(t, expectations[route].readOnly, f.ask(g, reportsToken, route).Status, route)
			assert.Equal(t, expectations[route].nobody, f.ask(g, "", route).Status, route)
		}
	})
}

// unchanged returns a check that no task and no pause has changed since.
func unchanged(t *testing.T, g *gt.Gateway) func() {
	state := func() (tasks []api.Task, pauses []api.Pause) {
		g.Token = apiToken
		for _, u := range gt.Call[api.UpstreamList](g, http.MethodGet, "/v1/upstreams", "").Upstreams {
			pauses = append(pauses, u.Pauses...)
		}
		return g.Tasks(""), pauses
	}
	tasks, pauses := state()
	for _, want := range []task.State{task.Succeeded, task.Waiting, task.Expired} {
		require.True(t, slices.ContainsFunc(tasks, func(t api.Task) bool { return t.State == want }), want)
	}
	return func() {
		tasksNow, pausesNow := state()
		assert.Equal(t, tasks, tasksNow)
		assert.Equal(t, pauses, pausesNow)
	}
}
