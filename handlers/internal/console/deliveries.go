package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/query"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/words"
)

var deliveryParams = []string{"upstream", "subscriber", "cursor"}

type deliveryList struct {
	// Query is the filter and the page, to which an action comes back.
	Query url.Values
	// Dead counts those of the selected upstreams, whatever subscriber is selected.
	Dead           query.DeadCounts
	Pending        int
	Rows           []deliveryRow
	HasSubscribers bool
	// ShownAt bounds an action on all of them.
	ShownAt task.Time
	paging
}

type deliveryRow struct {
	task.Delivery
	// Host is the subscriber's. The rest of its URL may hold a token.
	Host string
}

func rowID(d task.Delivery) string { return d.Event.ID() + "-" + d.Subscriber }

// deliveryPages lists the dead deliveries, and replays or discards them.
type deliveryPages struct {
	config *config.Config
	query  *query.Reader
}

func (s deliveryPages) show(c echo.Context) error {
	ctx := c.Request().Context()
	view := deliveryList{Query: filled(c.QueryParams(), deliveryParams...), HasSubscribers: len(s.config.Subscribers) > 0, ShownAt: task.Now()}
	f, err := s.query.ParseFilter(ctx, filled(view.Query, "upstream"))
	if err != nil {
		return err
	}
	cursor := view.Query.Get("cursor")
	dead, next, err := s.query.DeadDeliveries(ctx, f, view.Subscriber(), cursor, pageSize)
	if err != nil {
		return err
	}
	view.paging = newPaging("/deliveries", view.Query, cursor, next)
	for _, d := range dead {
		view.Rows = append(view.Rows, deliveryRow{d, s.hostOf(d.Subscriber)})
	}
	if view.Dead, err = s.query.CountDead(ctx, f); err != nil {
		return err
	}
	for _, name := range f.Upstreams {
		status, err := s.query.Status(ctx, name)
		if err != nil {
			return err
		}
		view.Pending += status.Deliveries.Pending
	}
	return render(c, http.StatusOK, deliveriesPage, page{Title: "Deliveries", Section: "deliveries", Live: link("/deliveries", view.Query, "", "")}, view)
}

func (s deliveryPages) hostOf(subscriber string) string {
	for _, to := range s.config.Subscribers {
		if u, err := url.Parse(to.URL); err == nil && to.Name == subscriber {
			return u.Host
		}
	}
	return ""
}

func (l deliveryList) Subscriber() string { return l.Query.Get("subscriber") }

func (l deliveryList) countOf(subscriber string) (n int) {
	for name, dead := range l.Dead.BySubscriber {
		if subscriber == "" || name == subscriber {
			n += dead
		}
	}
	return n
}

// Selected says how many deliveries an action on all of them takes.
func (l deliveryList) Selected() string {
	text := words.Count(l.countOf(l.Subscriber()), "event")
	if l.Dead.More {
		text += " or more"
	}
	if l.Subscriber() != "" {
		text += " to " + l.Subscriber()
	}
	return text
}

func (l deliveryList) Tabs() (tabs []tab) {
	names := slices.Concat([]string{"", l.Subscriber()}, slices.Collect(maps.Keys(l.Dead.BySubscriber)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		tabs = append(tabs, tab{name, link("/deliveries", filled(l.Query, "upstream"), "subscriber", name), l.countOf(name), name == l.Subscriber()})
	}
	tabs[0].Label = "all subscribers"
	return tabs
}

// onDeliveries acts on the form's event, or else on all that its page selected. Either
// way it leaves alone what has died since that page was drawn. did is the notice, with a place for the events.
func (s deliveryPages) onDeliveries(did string, act func(context.Context, task.Filter, task.DeliveryFilter) (api.Bulk, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		form, err := readForm(c)
		if err != nil {
			return err
		}
		place := filled(c.QueryParams(), deliveryParams...)
		f, err := s.query.ParseFilter(c.Request().Context(), filled(place, "upstream"))
		if err != nil {
			return err
		}
		which := task.DeliveryFilter{Subscriber: form.Get("subscriber"), EventID: form.Get("event"), DeadBy: shownAt(form)}
		n, err := act(c.Request().Context(), f, which)
		if err != nil && !api.NotFound.Matches(err) {
			return err
		}
		stranded, err := s.strandedAmong(c.Request().Context(), f, which)
		if err != nil {
			return err
		}
		said := notice{Text: sentences(fmt.Sprintf(did, changedEvents(which, n)), stranded)}
		if n.Changed == 0 {
			said = notice{sentences("Nothing was done.", cmp.Or(stranded, "What you saw has been replayed or discarded since.")), true}
		}
		if id, ok := task.EventTask(which.EventID); ok && form.Has("from_task") {
			return redirect(c, taskAddress(id), said)
		}
		return redirect(c, link("/deliveries", place, "", ""), said)
	}
}

func changedEvents(which task.DeliveryFilter, n api.Bulk) string {
	what := "the events of " + words.Count(n.Changed, "task")
	if id, ok := task.EventTask(which.EventID); ok {
		what = "1 event of " + string(id)
	}
	return what + onlyIf(which.Subscriber != "", " to "+which.Subscriber)
}

// strandedAmong says which of the selected deliveries are left because their subscriber is no longer configured.
func (s deliveryPages) strandedAmong(ctx context.Context, f task.Filter, which task.DeliveryFilter) (string, error) {
	var names []string
	dead, err := s.query.CountDead(ctx, f)
	for name := range dead.BySubscriber {
		configured := name == task.RelaySubscriber || slices.ContainsFunc(s.config.Subscribers, func(to config.Subscriber) bool { return to.Name == name })
		if !configured && (which.Subscriber == "" || which.Subscriber == name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return onlyIf(len(names) > 0, "Events to "+strings.Join(names, ", ")+" cannot be replayed: no subscriber has that name now. Put it back, or discard them."), err
}
