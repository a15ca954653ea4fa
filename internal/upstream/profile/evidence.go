package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/internal/upstream/download"
	"github.com/gateway/gateway/internal/upstream/jsonl"
)

// inspector finds the marks that a task and its job have in common, on either side.
type inspector struct{ *binding }

// Expect implements task.Lister.
func (in inspector) Expect(ctx context.Context, c task.Call) (task.Expected, error) {
	t := c.Tasks[0]
	state := in.sentStateOf(t)
	sent := &request{body: in.asBody(c.Input)}
	if state.FileName != "" && in.Upload != nil {
		if sent.remove(in.Upload.Into); state.FileID != "" {
			sent.add(in.Upload.Into, state.FileID)
		}
	}
	if state.Tagged && in.Submit.Tag != nil {
		sent.remove(in.Submit.Tag.Body) // The input may have an earlier job's tag, which was replaced.
	}
	// The vendor's side has been through the scrubber too.
	body := newMessage(0, nil, sent.body, in.scrub)

	want := task.Expected{Evidence: in.untaggedEvidence()}
	want.Kind, want.Hint = in.kindOf(t, state, c.Input), upstream.Clip(body.text(in.Job.Hint.Sent...), maxID)
	var whole bool
	switch want.Evidence {
	case task.ByInput:
		want.Digest, whole = inputDigest(body.part(in.Job.Input.Sent), in.Job.Input.Omits)
		whole = whole && (want.Kind != "" || in.Job.Kind.At == nil)
	case task.ByContents:
		ids, tagger := &requestIDs{at: in.Batch.ID}, in.idTaggerFor(t, state)
		if err := in.eachRequest(ctx, c, func(request []byte) error { return ids.add(tagger.tagLine(request)) }); err != nil {
			return task.Expected{}, err
		}
		if whole = tagger.chosen != ""; len(ids.hashes) > 0 {
			want.Digest, want.Size = ids.digest(), len(ids.hashes)
		}
	default:
	}
	if !whole {
		want.Evidence = min(want.Evidence, task.ByHint)
	}
	if in.confirmsByCallback() {
		want.CallsBack = c.CallbackURL != ""
	} else if in.showsTag() && (state.Tagged || in.Submit.Tag == nil && c.CallbackURL != "") {
		want.Evidence = in.tagEvidence()
	}
	return want, nil
}

func (in inspector) kindOf(t *task.Task, state vendorState, input []byte) string {
	if in.Job.Kind.At == nil {
		return ""
	}
	params := []func(string) string{in.urls.values(submitStep, "", state)}
	if t.Proxied != nil { // A drop-in client's own model or version comes before the upstream's default.
		params = append([]func(string) string{func(name string) string { return state.Params[name] }}, params...)
	}
	for _, param := range params {
		if kind := in.Kind.whole(input, param); kind != "" {
			return in.Job.Kind.partOf(kind)
		}
	}
	return ""
}

// eachRequest passes on a batch's requests, from its input or its file. It finds none if neither is kept.
func (in inspector) eachRequest(ctx context.Context, c task.Call, use func([]byte) error) error {
	for _, at := range in.Batch.Requests {
		if list := at.in(c.Input); list.IsArray() {
			return jsonl.EachValue(strings.NewReader(list.Raw), use)
		}
	}
	stored := c.Tasks[0].Content.InputFile
	if stored == nil {
		return nil
	}
	file, err := c.Blobs.Open(ctx, *stored)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return jsonl.EachValue(jsonl.Join(file, "\n"), use)
}

// Inspect implements task.Lister.
func (in inspector) Inspect(ctx context.Context, scope task.ListScope, job task.ListedJob, wait task.Wait) (task.ListedJob, error) {
	if !in.polls() {
		return job, errors.ErrUnsupported
	}
	state := in.stateOfScope(scope)
	r := in.urls.newRequest(pollStep, job.ID, state)
	r.step = recordsStep
	reply, err := in.client.askRecords(ctx, r, wait)
	if err != nil {
		return job, err
	}
	_, isState := reply.Verdict.State()
	if !isState && reply.Verdict != task.Gone && reply.Verdict != task.Unmapped {
		return job, reply.refusal("read the job")
	}
	job = in.Job.complete(job, reply.message)
	status, polled := in.stateIn(reply.message)
	job.Status, job.State, job.Partial = status, cmp.Or(polled, job.State), false
	switch {
	case job.Digest != task.Digest{}:
	case in.tagsIDs() && reply.needsFetch():
		job.Digest, err = in.contentsOf(ctx, job, state, reply.message, wait)
	case in.tagsIDs():
		job.Partial = !final(reply.Verdict) && reply.Verdict != task.Gone
	case in.List != nil && in.List.ByID != "" && job.CreatedAt == 0:
		return in.fromList(ctx, scope, job, wait)
	}
	return job, err
}

// fromList adds what only the list shows of a job.
func (in inspector) fromList(ctx context.Context, scope task.ListScope, job task.ListedJob, wait task.Wait) (task.ListedJob, error) {
	w, err := lister(in).walkOf(task.ListQuery{ListScope: scope}, wait)
	if err != nil {
		return job, err
	}
	w.only = job.ID
	page, err := w.nextPage(ctx)
	for _, listed := range page.Jobs {
		if listed.ID == job.ID {
			return listed, nil
		}
	}
	job.Partial = in.List.ByEnd // It may be listed once it has ended.
	return job, err
}

// contentsOf reads the ids in the results of a batch that has ended. It keeps nothing else of them.
func (in inspector) contentsOf(ctx context.Context, job task.ListedJob, state vendorState, status *message, wait task.Wait) (task.Digest, error) {
	ids := &requestIDs{at: in.Batch.ID}
	files := fileFetcher{&collector{binding: in.binding, id: job.ID, state: &state}}
	for _, spec := range in.Result.Files {
		address, err := files.fileAddress(spec, status)
		if err == nil && address != "" {
			if err := wait(ctx); err != nil {
				return task.Digest{}, err
			}
			err = in.eachLine(ctx, address, ids.add)
		}
		if err != nil {
			return task.Digest{}, noAnswer("read the results", errors.New(in.client.observe(err).Detail))
		}
	}
	if len(ids.hashes) < max(job.Size, 1) { // The digest of a part would rule out the batch's own task.
		return task.Digest{}, noAnswer("read the results", fmt.Errorf("they have %d of %d lines", len(ids.hashes), job.Size))
	}
	return ids.digest(), nil
}

func (in inspector) eachLine(ctx context.Context, address string, use func([]byte) error) error {
	r := download.Request{URL: address, Allow: in.urls.isListed}
	if in.Result.Public {
		r.Public = in.account.Client.Public
	}
	file, err := in.client.download(ctx, r, task.Bounds{Stall: in.requestTimeout(), Size: math.MaxInt64 - 1})
	if err != nil {
		return err
	}
	defer file.Close()
	return jsonl.EachValue(file, use)
}
