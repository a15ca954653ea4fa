package profile

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

// This file has what all reads of the vendor's own records share: the list, a single job, and the balance.

// recordsStep marks a request for those records. Its URL has been checked, so it gets the credentials.
const recordsStep = "records"

func (f *format) records() task.Records {
	records := task.Records{Evidence: f.untaggedEvidence(), Balance: f.Balance != nil}
	if f.showsTag() && !f.confirmsByCallback() {
		records.Evidence = f.tagEvidence()
	}
	if l := f.List; l != nil {
		records.Lists, records.Reach, records.EndedOnly = true, time.Duration(l.Reach), l.ByEnd
		records.Scoped = len(slices.DeleteFunc(l.names(), isTimeName)) > 0
	}
	return records
}

// showsTag reports whether a job's record can name its task, by a tag or by the task's callback URL.
func (f *format) showsTag() bool {
	return f.Job.Tag != nil && (f.Submit.Tag != nil || f.Webhook != nil && !f.Webhook.Callback.Account)
}

// confirmsByCallback reports whether a job that the list shows with its input is told from equal jobs by its
// callback URL.
func (f *format) confirmsByCallback() bool {
	return f.showsTag() && f.Submit.Tag == nil && f.untaggedEvidence() == task.ByInput
}

func (f *format) tagEvidence() task.Evidence {
	if f.List == nil || f.List.LacksTag {
		return task.ByInspectedTag
	}
	return task.ByListedTag
}

func (f *format) untaggedEvidence() task.Evidence {
	switch {
	case f.List == nil:
		return task.NoEvidence
	case f.Job.Input.At != nil:
		return task.ByInput
	case f.tagsIDs():
		return task.ByContents
	default:
		return task.ByHint
	}
}

// tagsIDs also looks at the other sections, since a profile that extends this one may do without them.
func (f *format) tagsIDs() bool {
	return f.Batch != nil && f.Batch.Tag != nil && f.List != nil && f.Result != nil && f.Result.Files != nil
}

// recordsRequest begins a GET. Whatever stands in for the vendor's host does so for its other hosts too, since a
// key for the one must not go to the other.
func (a *addresses) recordsRequest(at vendorRoute, value func(name string) string) *request {
	origin, path := at.split()
	if origin == "" || a.relocated() {
		origin = a.base.String()
	}
	filled, err := path.fill(a.Params, value)
	return &request{step: recordsStep, method: http.MethodGet, url: origin + filled, header: http.Header{}, err: err}
}

// recordsReply is a reply, as the poll's rules read it. Without a message, the vendor did not answer.
type recordsReply struct {
	interpretation
	message *message
	clock   task.Clock
}

func (b *binding) requestTimeout() time.Duration {
	return cmp.Or(b.account.RequestTimeout, time.Duration(b.RequestTimeout), 30*time.Second)
}

// askRecords makes a request for records, within the upstream's rate and timeout.
func (cl client) askRecords(ctx context.Context, r *request, wait task.Wait) (recordsReply, error) {
	if err := wait(ctx); err != nil {
		return recordsReply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, cl.requestTimeout())
	defer cancel()
	ctx, release := upstream.HoldReplies(ctx, true)
	defer release()
	var reply recordsReply
	sent := time.Now()
	reply.interpretation, reply.message = cl.exchange(ctx, task.Call{Budget: wait}, r, cl.readers[pollStep].read)
	if reply.message != nil {
		reply.clock = clockOf(reply.message.header, sent, time.Now())
	}
	return reply, nil
}

// readRecords is askRecords for a call that is about no single job, so that anything but a success is an error.
func (cl client) readRecords(ctx context.Context, what string, r *request, wait task.Wait) (recordsReply, error) {
	reply, err := cl.askRecords(ctx, r, wait)
	if err != nil || reply.message != nil && reply.message.ok() && reply.Verdict != task.Deferred {
		return reply, err
	}
	if reply.Verdict == task.NotFound {
		reply.Verdict = task.NoAnswer
	}
	return reply, reply.refusal(what)
}

func (r recordsReply) refusal(what string) error {
	seen := task.Observation{Verdict: task.NoAnswer, RetryAfter: r.RetryAfter, Detail: r.Detail}
	if r.Verdict == task.NotFound || r.Verdict == task.Oversized || r.Verdict == task.Deferred {
		seen.Verdict, seen.Cause = r.Verdict, r.Cause
	}
	if seen.Detail == "" && r.message != nil {
		seen.Detail = fmt.Sprintf("HTTP %d %s", r.message.code, r.Status)
	}
	seen.Detail = what + ": " + seen.Detail
	return &task.ReadError{Observation: seen}
}

func noAnswer(what string, err error) error {
	return &task.ReadError{Observation: task.Observation{Verdict: task.NoAnswer, Detail: what + ": " + err.Error()}}
}

// clockOf compares the Date of a reply, which is rounded down to a second, with the middle of the call.
func clockOf(header http.Header, sent, received time.Time) task.Clock {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return task.Clock{}
	}
	const halfSecond = time.Second / 2
	half := received.Sub(sent) / 2
	return task.Clock{Known: true, Ahead: date.Add(halfSecond).Sub(sent.Add(half)), Error: half + halfSecond}
}
