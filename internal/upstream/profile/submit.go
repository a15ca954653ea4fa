package profile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

// submitter builds and sends the call that buys a job.
type submitter struct{ *binding }

func (s submitter) submit(ctx context.Context, c task.Call, state *vendorState) task.Observation {
	r := s.submitRequest(c, *state)
	uploader(s).attach(ctx, r, c, *state)
	if r.err != nil {
		return invalidRequest(r.err)
	}
	msg, err := s.client.send(ctx, r)
	if err != nil {
		return s.client.observe(err)
	}
	f := s.readSubmit(msg, state)
	if patienceOf(c).waitIsOver(f.rule) {
		r := s.readers[submitStep]
		f.Verdict = task.Rejected
		f.Failure, f.Outcome = r.failure(msg, f), r.outcome(msg, f)
	}
	// The task may have waited, as for a budget, for longer than the vendor keeps an upload.
	if f.Verdict == task.Rejected && !c.Tasks[0].Send.InDoubt && state.UploadedAt != 0 && task.Now().Sub(state.UploadedAt) > staleUpload {
		state.FileID, state.UploadedAt = "", 0
		return task.Observation{Verdict: task.Deferred, Detail: "the file is uploaded again: " + f.Detail}
	}
	return f.Observation
}

// invalidRequest refuses a request that passed Check, and that a changed profile or setting has made invalid.
func invalidRequest(err error) task.Observation {
	return task.Observation{Verdict: task.Rejected, Failure: &task.Failure{Code: "invalid_request", Message: err.Error()}}
}

func (s submitter) submitRequest(c task.Call, state vendorState) *request {
	r := s.urls.newRequest(submitStep, "", state)
	r.body = s.asBody(c.Input)
	s.asProxied(r, c.Tasks[0].Proxied)
	if len(c.Input) == 0 {
		r.err = errors.New("the task has no input to send")
	}
	value := s.urls.values(submitStep, "", state)
	set, defaults, err := s.Submit.additions(value)
	r.err = cmp.Or(r.err, err, checkSet(r.body, set))
	r.addAll(set)
	for _, name := range slices.Sorted(maps.Keys(state.FromFile)) {
		r.add(name, state.FromFile[name])
	}
	s.Submit.Tag.addTo(r, c.Tasks[0], state)
	if s.tagsIDs() {
		for _, at := range s.Batch.Requests {
			s.idTaggerFor(c.Tasks[0], state).tagList(r, at)
		}
	}
	r.addAll(defaults)
	if idem := s.Submit.Idempotency; idem.covers(state) {
		t := c.Tasks[0]
		key := idem.keyOf(t, idem.Body.in(r.body).Str)
		if t.App != "" {
			r.remove(idem.Body)
		}
		r.add(idem.Body, key)
		r.addQuery(idem.Query, key)
		if idem.Header != "" {
			r.header.Set(idem.Header, key)
		}
	}
	if s.Webhook != nil && !s.Webhook.Callback.Account && c.CallbackURL != "" {
		to := s.Webhook.Callback
		address := to.valueFor(c.CallbackURL)
		r.add(to.Body, address)
		r.addQuery(to.Query, address)
		if to.Header != "" {
			r.header.Set(to.Header, address)
		}
		// A {name} that is none of the params stays as text, so nothing can be missing.
		extras, _ := fillMembers(to.With, func(name string) string { return cmp.Or(value(name), "{"+name+"}") })
		r.addAll(extras)
		if s.signsForAccount() {
			r.add(to.EchoName, s.Webhook.Signature.Header)
			r.add(to.EchoValue, s.Webhook.Signature.Prefix+s.account.WebhookSecrets[0])
		}
	}
	return r
}

// fillMembers returns the members with each {name} filled in. Its error names a param that is missing.
func fillMembers(members map[member]any, value func(name string) string) (filled map[member]any, err error) {
	filled = make(map[member]any, len(members))
	for name, text := range members {
		var missing error
		filled[name], missing = fillValue(text, value)
		err = cmp.Or(err, missing)
	}
	return filled, err
}

// additions returns the members that the profile adds to an input.
func (s *submitCall) additions(value func(name string) string) (set, defaults map[member]any, _ error) {
	set, errSet := fillMembers(s.Set, value)
	defaults, err := fillMembers(s.Defaults, value)
	return set, defaults, cmp.Or(errSet, err)
}

const urlPlaceholder = "{url}"

func (c callback) valueFor(address string) string {
	value := strings.ReplaceAll(cmp.Or(c.Value, urlPlaceholder), urlPlaceholder, address)
	if c.Base64 {
		return base64.StdEncoding.EncodeToString([]byte(value))
	}
	return value
}

// covers reports whether the task's submit has a key. It goes by what was noted when the task
// was made, so that a submit which once went out without a key is never repeated.
func (i *idempotency) covers(state vendorState) bool {
	return i != nil && (len(i.Only) == 0 || state.Keyed)
}

// appliesTo reports whether a new task has the params to which the key is limited.
func (i *idempotency) appliesTo(value func(name string) string) bool {
	if i == nil {
		return false
	}
	for name, want := range i.Only {
		if value(name) != want {
			return false
		}
	}
	return len(i.Only) > 0
}

// keyOf returns the key that the vendor gets, given the one in the task's input, if any.
// An application's is hashed with its name, or it could be answered with another's job.
func (i *idempotency) keyOf(t *task.Task, own string) string {
	name := t.AttemptID()
	switch {
	case own != "" && t.App == "":
		return own
	case own != "":
		digest := sha256.Sum256([]byte(t.App + ":" + own))
		name = hex.EncodeToString(digest[:16])
	}
	if !i.UUID {
		return name
	}
	return upstream.KeyUUID(name)
}

func (s submitter) readSubmit(msg *message, state *vendorState) interpretation {
	r := s.readers[submitStep]
	f := r.read(msg)
	r.checkSuccess(msg, &f)
	deferIfBlocked(&f, msg, len(state.Params) == 0)
	if msg.ok() && f.Verdict != task.Deferred {
		if s.idIsURL() {
			f.UpstreamID = s.urls.idFromURL(msg.url, msg.text(r.PollURL...))
		}
		if f.rule == nil && f.UpstreamID != "" && f.Status == "" {
			f.Verdict, f.Detail = task.Accepted, ""
		}
	}
	_, isState := f.Verdict.State()
	hasResult := final(f.Verdict) && !f.needsFetch() && (f.Verdict != task.IsSucceeded || f.Outcome.Result != nil)
	switch {
	case f.Verdict == task.Exists && f.UpstreamID == "":
		state.Exists = s.Submit.Idempotency != nil && (s.Submit.Idempotency.Lookup != "" || s.Submit.Idempotency.Unnamed)
	case f.Verdict == task.Exists:
		f.Verdict = task.Accepted
	case f.Verdict == task.Deferred, f.Verdict == task.Rejected, f.Verdict == task.NoAnswer && !msg.ok():
		f.UpstreamID = "" // an error's "id" is not a task's
	case hasResult:
	case f.UpstreamID == "" && msg.ok() && !msg.isPage() && !s.polls() && s.idIsURL():
		f.Observation = task.Observation{Verdict: task.Accepted, RequestID: f.RequestID} // its own URL names the task
	case f.UpstreamID == "":
		f.Observation = task.Observation{
			Verdict: task.NoAnswer, Status: f.Status, RequestID: f.RequestID,
			Detail: cmp.Or(s.urls.strayURL(msg.url, msg.text(r.PollURL...)), f.Detail, "the reply has no id"),
		}
	case final(f.Verdict) && !f.needsFetch():
		f.Verdict, f.Outcome = task.Advanced, nil // a poll will have the result
	case !isState && f.Verdict != task.Unmapped:
		f.Verdict = task.Accepted
	}
	if f.UpstreamID != "" {
		poller(s).planFollowUp(r, msg, f.UpstreamID, &f, state)
	}
	return f
}
