package morelogin

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

// Codes with a known meaning. Any other is a final refusal.
const (
	codeRateLimited     = "429"
	codeUnauthenticated = "35002"
	codePhoneOff        = "33301"
	codeAlreadyStarting = "33323"
	codeAlreadyOn       = "33324"
)

// phoneBusyCodes refuse a call to a phone for a while, and leave other calls possible.
var phoneBusyCodes = []string{
	"33014", // more than one install a second
	"33309", // a member is using it
	"33318", // low balance: pausing all submits for it would hold back the power-offs
	"33327", // the same, on power-off
	"33331", // resetting
	"33367", // its model is in maintenance
	"99002", // no permission, which is also the answer while an RPA run has the phone
}

// busyLimit is how long a busy phone is waited for before the refusal stands.
const busyLimit = 5 * time.Minute

// fault is a call that did not succeed. Its Observation is what that means for
// a write.
type fault struct {
	task.Observation
	code            string
	unauthenticated bool
}

func newFault(verdict task.Verdict, detail string) *fault {
	return &fault{Observation: task.Observation{Verdict: verdict, Detail: detail}}
}

// sortReply returns nil for success, which takes both HTTP 2xx and code 0.
func sortReply(got *upstream.Reply, r reply) *fault {
	ok := got.Status/100 == 2
	if ok && r.code == "0" {
		return nil
	}
	coded := r.code != "" && r.code != "0"
	f := newFault(task.Deferred, describe(got.Status, r))
	f.code, f.RequestID = r.code, r.requestID
	f.RetryAfter = upstream.RetryAfter(got.Header, time.Now())

	switch {
	case got.Status == http.StatusTooManyRequests, r.code == codeRateLimited:
		f.Cause = task.RateLimit
	case got.Status >= http.StatusInternalServerError, got.Status == http.StatusRequestTimeout:
		f.Verdict = task.NoAnswer
	case got.Status == http.StatusUnauthorized, r.code == codeUnauthenticated:
		f.Cause, f.unauthenticated = task.BadKey, true
	case got.Status == http.StatusPaymentRequired:
		f.Cause = task.Credit
	case coded:
		f.Verdict, f.Outcome = task.Rejected, r.outcome()
		f.Failure = &task.Failure{Code: r.code, Message: cmp.Or(clip(r.msg), f.Detail)}
	case got.Status == http.StatusForbidden:
		// Not MoreLogin's own answer: something in front of it turns us away.
		f.Cause = task.BadKey
	case got.Status >= http.StatusBadRequest:
		f.Verdict = task.Rejected
		f.Failure = &task.Failure{Code: "http_" + strconv.Itoa(got.Status), Message: f.Detail}
	default:
		f.Verdict = task.NoAnswer
	}
	return f
}

func describe(status int, r reply) string {
	text := "HTTP " + strconv.Itoa(status)
	switch {
	case r.code == "":
		return text + ", not a MoreLogin reply"
	case status == http.StatusOK:
		text = "code " + r.code
	default:
		text += ", code " + r.code
	}
	if r.msg != "" {
		text += ": " + clip(r.msg)
	}
	return text
}

// onRead is what the fault means for a task that the upstream has, or may
// have. No error of a status call is documented as the end of an operation.
func (f *fault) onRead() task.Observation {
	seen := f.Observation
	if seen.Verdict == task.Rejected {
		seen.Verdict, seen.Failure, seen.Outcome = task.NoAnswer, nil, nil
		if f.code == codePhoneOff {
			// Failed look-ups outlast give_up_after, and the task would keep the
			// phone from the very power-on that lets it be read.
			seen.Verdict = task.NotFound
		}
	}
	return seen
}

// onWrite is what the fault means for a write, or a call that prepares one.
func (f *fault) onWrite(j *job) task.Observation {
	seen := f.Observation
	if seen.Verdict != task.Rejected || !j.op.onPhone || !slices.Contains(phoneBusyCodes, f.code) {
		return seen
	}
	if lasted(&j.memo.BusySince) < busyLimit {
		seen.Verdict, seen.Failure, seen.Outcome = task.Deferred, nil, nil
	}
	return seen
}
