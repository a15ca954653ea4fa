// Package console is the operator's view of the gateway: pages rendered on the
// server, which work without their one script and load nothing from elsewhere.
package console

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/handlers/internal/web"
	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/query"
	"github.com/gateway/gateway/internal/session"
)

//go:embed templates assets
var files embed.FS

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Guard decides who may use the gateway. Both checks refuse cross-origin requests,
// since the forms carry no token of their own.
type Guard interface {
	Check(echo.HandlerFunc) echo.HandlerFunc
	CheckOrigin(echo.HandlerFunc) echo.HandlerFunc
	Admits(*http.Request) bool
}

// explainer words an error, and logs it if it is the gateway's own.
type explainer = func(echo.Context, error) *api.Problem

// Console routes each request to its page, and makes a page of any error.
type Console struct {
	Config     *config.Config
	Tasks      web.Tasks
	Deliveries web.Deliveries
	Accounts   web.Accounts
	Audits     Audits
	Query      *query.Reader
	Guard      Guard
	Sessions   session.Sessions
	// Explain is the API's own, so that the two word errors alike.
	Explain explainer
}

// Mount adds the routes. What ready refuses is shown as a page.
func (s *Console) Mount(e *echo.Echo, ready echo.MiddlewareFunc) {
	e.Use(s.explainToBrowsers)
	assets := echo.WrapHandler(http.FileServerFS(files))
	for _, name := range []string{"console.css", "console.js", "icon.svg"} {
		e.GET("/assets/"+name, assets, s.Guard.CheckOrigin)
	}
	sessions := signInPages{s.Guard, s.Sessions}
	e.GET("/sign-in", sessions.show, s.Guard.CheckOrigin)
	e.POST("/sign-in", sessions.signIn, s.Guard.CheckOrigin, ready)
	e.POST("/sign-out", sessions.signOut, s.Guard.CheckOrigin, ready)

	chain := []echo.MiddlewareFunc{s.Guard.Check, s.withFrame, s.explain, ready}
	get := func(path string, show echo.HandlerFunc, params ...string) {
		e.GET(path, allowQuery(show, params), chain...)
	}
	post := func(path string, act echo.HandlerFunc) { e.POST(path, act, chain...) }
	unit := currency(s.Config.Currency)

	get("/", overviewPages{s.Config, s.Query, unit}.show, "period")
	get("/tasks", taskLister{s.Config, s.Query, s.Explain}.show, append(taskParams, "cursor", "shown")...)

	details, actions := taskPages{s.Config, s.Query, s.Tasks, unit, s.Explain}, taskActions{s.Query, s.Tasks, unit, s.Explain}
	get("/tasks/:id", details.show, "upstream_id")
	get("/tasks/:id/candidates", details.candidates)
	post("/tasks/:id/poll", actions.onTask(actions.poll))
	post("/tasks/:id/cancel", actions.onTask(actions.cancel))
	post("/tasks/:id/retry", actions.onTask(actions.retry))
	post("/tasks/:id/resolve", actions.onTask(actions.resolve))

	erasures := eraser{s.Query, s.Tasks}
	e.GET("/erase", erasures.confirm, chain...) // it must not ignore a parameter
	post("/erase", erasures.erase)

	groups := groupActions{s.Query, s.Tasks, unit}
	get("/groups", groupLister{s.Config, s.Query}.show, groupParams...)
	get("/groups/csv", groupExporter{s.Query, s.Explain}.download, "group", "app")
	get("/groups/retry", groups.confirmRetries, "group", "owner")
	post("/groups/retry", onGroup(groups.retry))
	post("/groups/cancel", onGroup(groups.cancel))
	post("/groups/close", onGroup(groups.close))

	spend := spendPages{s.Config, s.Query}
	get("/spend", spend.show, spendParams...)
	get("/spend/csv", spend.download, spendParams...)

	upstreams := holdActions{s.Query, s.Accounts}
	post("/upstreams/:name/pause", upstreams.pause)
	for name, h := range holds {
		post("/upstreams/:name/"+name, upstreams.lift(h))
	}

	audit := auditPages{s.Audits}
	get("/audit", audit.show)
	post("/upstreams/:name/audit", onAudit(audit.run))
	post("/upstreams/:name/audit/adopt", onAudit(audit.adopt))
	post("/upstreams/:name/audit/acknowledge", onAudit(audit.acknowledge))

	get("/webhooks", webhookPages{s.Config, s.Query}.show)
	post("/upstreams/:name/reveal", revealToken)

	deliveries := deliveryPages{s.Config, s.Query}
	get("/deliveries", deliveries.show, deliveryParams...)
	post("/deliveries/replay", deliveries.onDeliveries("Replaying %s, with all retries again.", s.Deliveries.Replay))
	post("/deliveries/discard", deliveries.onDeliveries("Discarded %s. Tasks and their results are kept as usual.", s.Deliveries.Discard))
}

// tracking matches the parameters that mail and chat programs add to links.
var tracking = regexp.MustCompile(`^(utm_|mc_|_)|clid$`)

// allowQuery says that a mistyped parameter was ignored, or the page would not be what its address says.
func allowQuery(show echo.HandlerFunc, params []string) echo.HandlerFunc {
	return func(c echo.Context) error {
		for name := range c.QueryParams() {
			if slices.Contains(params, name) {
				continue
			}
			if delete(c.QueryParams(), name); !tracking.MatchString(name) {
				remark(c, fmt.Sprintf("The address has %.32q, which was ignored: this page takes %s.", name, cmp.Or(strings.Join(params, ", "), "no parameter")))
			}
		}
		return show(c)
	}
}

// explain makes a page of any error, or a notice on the page that a form came from.
func (s *Console) explain(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil || c.Response().Committed {
			return err
		}
		problem := s.Explain(c, err)
		p, r := page{Title: problem.Title}, c.Request()
		switch {
		case problem.Code == api.Unauthenticated:
			return askForToken(c)
		case errors.Is(err, echo.ErrNotFound) || errors.Is(err, echo.ErrMethodNotAllowed):
			problem.Detail = "There is no page at this address."
		case r.Method == http.MethodPost && back(c, "") != "":
			return refuse(c, back(c, ""), failure(problem))
		case problem.Code == api.BadCursor && c.QueryParam("cursor") != "":
			return refuse(c, link(r.URL.Path, c.QueryParams(), "cursor", ""), "The address names a page that this list does not have, so this is the first.")
		case r.Method == http.MethodGet && problem.Status >= http.StatusInternalServerError:
			p.Live = r.URL.RequestURI() // the page comes back with the store
		}
		return render(c, problem.Status, errorPage, p, problem)
	}
}

func isProblem(err error, code api.Code) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Code == code
}

// explainToBrowsers does that for the guard's refusals too, and for addresses that
// have no route. Programs get those as the API words them.
func (s *Console) explainToBrowsers(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if !strings.Contains(r.Header.Get(echo.HeaderAccept), echo.MIMETextHTML) {
			return next(c)
		} else if !forPrograms.MatchString(r.URL.Path) {
			return s.explain(next)(c)
		}
		// The pages link to results and files, and a person who follows such a link can sign in.
		err := next(c)
		if api.Unauthenticated.Matches(err) && r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/v1/") {
			return askForToken(c)
		}
		return err
	}
}

var forPrograms = regexp.MustCompile(`^/(v1|proxy|files)/`)
