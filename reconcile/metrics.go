package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// Every label's values are names from the configuration or from the code, so the
// number of series is bounded.
const (
	resultKey     = attribute.Key("result")
	stateKey      = attribute.Key("state")
	subscriberKey = attribute.Key("subscriber")
)

// scrapeTimeout keeps a scrape from hanging on a store that is down.
const scrapeTimeout = 3 * time.Second

var causes = []task.Cause{task.Concurrency, task.RateLimit, task.Credit, task.BadKey, task.Unavailable, task.ByOperator}

type meters struct {
	decisions, outcomes, webhooks, missed, calls, deliveries metric.Int64Counter
	callTime, lateness                                       metric.Float64Histogram
}

// gauges are read from the store at each scrape, and so are alike on all instances.
type gauges struct {
	storeUp, tasks, paused, degraded, window, length, overdue, undelivered metric.Float64ObservableGauge
}

func withUpstream(a *account, more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(append(more, attribute.String("upstream", a.name))...))
}

func (e *Engine) instrument(meter metric.Meter) error {
	var errs []error
	counter := func(name, help string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(help))
		errs = append(errs, err)
		return c
	}
	seconds := func(name, help string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithDescription(help), metric.WithUnit("s"),
			metric.WithExplicitBucketBoundaries(0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120, 600))
		errs = append(errs, err)
		return h
	}
	var observed []metric.Observable
	gauge := func(name, unit, help string) metric.Float64ObservableGauge {
		g, err := meter.Float64ObservableGauge(name, metric.WithDescription(help), metric.WithUnit(unit))
		errs, observed = append(errs, err), append(observed, g)
		return g
	}

	e.meters = meters{
		decisions:  counter("gateway.decisions", "Decisions committed, by the name that they have in a task's history."),
		outcomes:   counter("gateway.outcomes", "Tasks that ended, by state and by the path that ended them."),
		webhooks:   counter("gateway.webhooks", "Webhooks received, by what became of them."),
		missed:     counter("gateway.webhooks.missed", "Outcomes that a poll found and no webhook followed."),
		calls:      counter("gateway.upstream.calls", "Calls to upstreams, by step and result."),
		deliveries: counter("gateway.delivery.attempts", "Attempts to deliver an event to a subscriber."),
		callTime:   seconds("gateway.upstream.call.duration", "How long calls to upstreams took."),
		lateness:   seconds("gateway.poll.lateness", "How long after their planned time polls began."),
	}
	for _, a := range e.accounts {
		e.meters.startAtZero(a)
	}
	g := gauges{
		storeUp:     gauge("gateway.store.up", "", "1 if the store can be read."),
		tasks:       gauge("gateway.tasks", "", "Tasks kept, by state."),
		paused:      gauge("gateway.upstream.paused", "", "1 while calls are held back for this reason."),
		degraded:    gauge("gateway.webhooks.degraded", "", "1 while most webhooks are missed."),
		window:      gauge("gateway.window.remaining", "s", "Time until the nearest window of an open task closes."),
		length:      gauge("gateway.window.length", "s", "How long the upstream keeps a result."),
		overdue:     gauge("gateway.polls.overdue", "", "Polls that wait for budget, a worker or the end of a pause."),
		undelivered: gauge("gateway.deliveries", "", "Tasks with a pending or a dead delivery."),
	}
	_, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		o.ObserveFloat64(g.storeUp, oneIf(e.Started() && e.observe(ctx, o, g) == nil))
		return nil
	}, observed...)
	return errors.Join(append(errs, err)...)
}

// startAtZero creates the series of rare events, since Prometheus sees no increase
// in a counter that first appears at one.
func (m meters) startAtZero(a *account) {
	ctx := context.Background()
	m.missed.Add(ctx, 0, withUpstream(a))
	m.webhooks.Add(ctx, 0, withUpstream(a, resultKey.String("rejected")))
	for _, state := range task.States {
		for _, by := range task.Settlers {
			if state.Ended() {
				m.outcomes.Add(ctx, 0, withUpstream(a, stateKey.String(string(state)), attribute.String("settled_by", string(by))))
			}
		}
	}
}

func (e *Engine) observe(ctx context.Context, o metric.Observer, g gauges) error {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	for name, a := range e.accounts {
		s, err := e.Status(ctx, name)
		if err != nil {
			return err
		}
		for state, n := range s.Counts {
			o.ObserveFloat64(g.tasks, float64(n), withUpstream(a, stateKey.String(string(state))))
		}
		for _, cause := range causes {
			paused := slices.ContainsFunc(s.Pauses, func(p api.Pause) bool { return p.Reason == cause })
			o.ObserveFloat64(g.paused, oneIf(paused), withUpstream(a, attribute.String("reason", string(cause))))
		}
		if s.WindowClosesAt != 0 {
			o.ObserveFloat64(g.window, s.WindowClosesAt.Sub(task.Now()).Seconds(), withUpstream(a))
		}
		if a.base.Window != 0 {
			o.ObserveFloat64(g.length, a.base.Window.Seconds(), withUpstream(a))
		}
		o.ObserveFloat64(g.degraded, oneIf(s.Webhooks.State == api.Degraded), withUpstream(a))
		o.ObserveFloat64(g.overdue, float64(s.OverduePolls), withUpstream(a))
		o.ObserveFloat64(g.undelivered, float64(s.Deliveries.Pending), withUpstream(a, stateKey.String("pending")))
		o.ObserveFloat64(g.undelivered, float64(s.Deliveries.Dead), withUpstream(a, stateKey.String("dead")))
	}
	return nil
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
