package reconcile

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// CheckToken refuses a webhook by its URL alone, before its body is read. It
// returns the task whose own URL it is, if any.
func (e *Engine) CheckToken(upstream, token string) (to task.Addressee, err error) {
	a, ok := e.accounts[upstream]
	if !ok {
		return to, api.NotFound.Errorf("no such upstream")
	}
	if token == "" && !a.base.SignsWebhooks {
		return to, api.Unauthenticated.Errorf("the URL has no token, and a signature cannot stand in for one: add webhook_token to the URL or, if the vendor signs for your account, set webhook_secrets")
	}
	if to, own := a.addresseeOf(token); own || token == "" || a.isSharedToken(token) {
		return to, nil
	}
	return to, api.Unauthenticated.Errorf("the token in the URL is neither a task's nor the upstream's webhook_token")
}

// Receive applies a webhook whose URL has passed CheckToken, and returns once it
// is stored. The attributes describe the request, for the span.
func (e *Engine) Receive(ctx context.Context, upstream string, to task.Addressee, hook task.Webhook, request []attribute.KeyValue) (task.Decision, error) {
	a := e.accounts[upstream]
	seen, err := a.vendor.Receive(ctx, hook)
	if errors.Is(err, task.ErrUnauthenticated) {
		return "", api.Unauthenticated.Errorf("%v", err)
	} else if err != nil {
		return "", api.Unavailable.Errorf("%v", err)
	}
	in := arrival{webhook{Observation: seen, key: dedupKey(seen.EventID, hook.Body), to: to}, hook.ReceivedAt, request}

	reason := task.Ignored
	switch {
	case seen.Verdict == task.Irrelevant:
	case to.ID != "":
		reason, err = e.receiveOwn(ctx, a, in)
	case seen.Verdict == task.CueAll:
		reason, err = e.spread(ctx, a)
	case seen.UpstreamID == "":
		err = api.InvalidRequest.Errorf("the body names no task, and the URL is not a task's own")
	default:
		reason, err = e.receiveShared(ctx, a, in)
	}
	if err != nil {
		return "", err
	}
	a.count(func(n *tally) { n.lastAt = hook.ReceivedAt })
	e.meters.webhooks.Add(ctx, 1, withUpstream(a, resultKey.String(string(reason))))
	return reason, nil
}

// Refused records a webhook that was turned away, for operators to read.
func (e *Engine) Refused(ctx context.Context, upstream string, refusal task.Refusal) {
	a, ok := e.accounts[upstream]
	if !ok {
		return
	}
	refusal.Reason = clip(refusal.Reason, maxText/4)
	a.count(func(n *tally) {
		n.rejected++
		n.refusals = latest(append(n.refusals, refusal), maxRefusals)
	})
	e.meters.webhooks.Add(ctx, 1, withUpstream(a, resultKey.String("rejected")))
}

// arrival is a webhook with what its span needs.
type arrival struct {
	webhook
	at      task.Time
	request []attribute.KeyValue
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// dedupKey can be short: it is compared only with the same task's few others.
func dedupKey(eventID string, body []byte) uint32 {
	if eventID != "" {
		body = []byte(eventID)
	}
	return crc32.Checksum(body, castagnoli)
}

func (e *Engine) receiveOwn(ctx context.Context, a *account, in arrival) (task.Decision, error) {
	t, err := e.store.Load(ctx, in.to.ID)
	if errors.Is(err, task.ErrNotFound) {
		return task.Ignored, nil
	} else if err != nil {
		return "", err
	}
	return e.receiveFor(ctx, a, t, in)
}

func (e *Engine) receiveFor(ctx context.Context, a *account, t *task.Task, in arrival) (task.Decision, error) {
	ctx, span := e.startWebhook(underTask(ctx, t), in)
	d, err := e.update(ctx, a, t, in.webhook, "")
	if errors.Is(err, task.ErrTaken) {
		in.Observation = task.Observation{Verdict: task.Cue, Detail: "it names " + in.UpstreamID + ", which is another task's"}
		d, err = e.update(ctx, a, t, in.webhook, "")
	}
	endWebhook(span, err)
	return d.reason, err
}

func (e *Engine) receiveShared(ctx context.Context, a *account, in arrival) (reason task.Decision, err error) {
	// Tasks that were submitted under one idempotency key share an upstream id.
	tasks, err := e.store.WithUpstreamID(ctx, a.name, in.UpstreamID)
	if err != nil {
		return "", err
	}
	for _, t := range tasks {
		if reason, err = e.receiveFor(ctx, a, t, in); err != nil {
			return "", err
		}
	}
	// Where submits use the shared URL too, an id may be one whose reply is still out.
	if reason != "" || a.base.Callback == task.AccountCallback {
		return cmp.Or(reason, task.Ignored), nil
	}
	if err = e.adopt(ctx, a, in); errors.Is(err, task.ErrTaken) {
		return e.receiveShared(ctx, a, in)
	}
	return task.Adopted, err
}

// adopt makes a task of a webhook for an id that nobody has registered.
func (e *Engine) adopt(ctx context.Context, a *account, in arrival) (err error) {
	spec, err := a.vendor.Check(task.Request{UpstreamID: in.UpstreamID, Track: true})
	if err = cmp.Or(err, checkText("its id", in.UpstreamID, maxUpstreamID)); err != nil {
		return api.InvalidRequest.Errorf("the webhook names a task that cannot be tracked: %v", err)
	}
	ctx, span := e.startWebhook(ctx, in, trace.WithNewRoot())
	defer func() { endWebhook(span, err) }()
	t := a.newTask(spec)
	t.Tracked, t.UpstreamID, t.Trace = true, in.UpstreamID, traceOf(span)
	t.Watch.Webhook = a.hearsShared
	d, err := decide(a.policy(), t, creation{by: &in.webhook}, t.CreatedAt)
	if err != nil {
		return err
	}
	return e.commit(ctx, a, d, task.Change{})
}

// spread cues every open task, for a webhook that does not say which it is about.
func (e *Engine) spread(ctx context.Context, a *account) (task.Decision, error) {
	a.spreading.Lock()
	defer a.spreading.Unlock()
	_, err := e.updateAll(ctx, task.Filter{Upstreams: []string{a.name}, States: append([]task.State{task.Unknown}, acceptedStates...)}, rumour{})
	return task.Cued, err
}
