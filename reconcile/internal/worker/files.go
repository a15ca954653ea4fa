package worker

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/codes"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/reconcile/internal/rules"
)

var errNoBlobStore = errors.New("the blob store is unavailable or full")

// Each commit writes the task's whole list of files. A round therefore has about commitsPerRound
// of them however long the list is, unless its downloads take longer than maxUncommitted.
const (
	commitsPerRound = 32
	maxUncommitted  = 30 * time.Second
)

// downloader is an upstream whose outcomes may have Links.
type downloader interface {
	// Download begins to read a link. Its error is a *LinkError.
	Download(ctx context.Context, link task.Link, b task.Bounds) (task.Stream, error)
}

// KeepFiles tries each of a leased task's pending files once, commits what came of
// them, and ends the lease.
func (w *Worker) KeepFiles(ctx context.Context, lease task.Lease, t *task.Task) error {
	files, done := t.Content.Files, rules.Downloads{Early: t.Poll.EarlyFilesAt != 0}
	if done.Early {
		files = t.Content.EarlyFiles
	}
	var pending []int
	for i, f := range files {
		if t.Downloads(f) {
			pending = append(pending, i)
		}
	}
	committedAt := time.Now()
	for n, i := range pending {
		r := w.download(ctx, t.ID, i, files[i])
		if ctx.Err() != nil { // a shutdown is no fault of the link's
			return ctx.Err()
		}
		done.Attempts = append(done.Attempts, r)
		if done.Last = n == len(pending)-1 || r.NoArchive; done.Last {
			return w.tasks.Record(ctx, t, done, lease)
		}
		if len(done.Attempts) > len(files)/commitsPerRound || time.Since(committedAt) > maxUncommitted {
			if err := w.tasks.Record(ctx, t, done, task.Lease{}); err != nil {
				return err
			}
			done.Attempts, committedAt = nil, time.Now()
		}
	}
	return nil
}

func (w *Worker) download(ctx context.Context, id task.ID, file int, f task.StoredFile) (r rules.Download) {
	ctx, span := w.account.Report.StartDownload(ctx, file)
	defer span.End()
	r = rules.Download{File: file, Source: f.Source, Failure: rules.Excess(file)}
	vendor, downloads := w.account.Vendor.(downloader)
	if !downloads {
		r.Failure = &task.LinkError{Reason: "the upstream's profile no longer has links", Final: true}
	}
	if r.Failure == nil {
		var err error
		r.Blob, err = w.spill(ctx, id, func(ctx context.Context, b task.Bounds) (task.Stream, error) {
			stream, err := vendor.Download(ctx, task.Link{URL: f.Source, Size: f.StatedSize, ContentType: f.StatedType}, b)
			if r.Failure = stream.Doubt; stream.Doubt != nil && f.Page.Key != "" { // one such page is enough
				_ = stream.Close() // it was only read
				return task.Stream{}, stream.Doubt
			}
			return stream, err
		})
		if r.NoArchive = errors.Is(err, task.ErrArchive); r.NoArchive {
			err = errNoBlobStore // its cause is the operator's business, and in the finding
		}
		if err != nil && !errors.As(err, &r.Failure) {
			r.Failure = &task.LinkError{Reason: err.Error(), Final: errors.Is(err, task.ErrTooLarge)}
		}
	}
	if r.Failure != nil {
		span.SetStatus(codes.Error, r.Failure.Reason)
	}
	return r
}

// spill streams a download to the blob store.
func (w *Worker) spill(ctx context.Context, id task.ID, open task.Opener) (task.Blob, error) {
	stream, err := open(ctx, w.account.Downloads)
	if err != nil {
		return task.Blob{}, err
	}
	defer stream.Close()
	blob, err := w.store.putDownload(ctx, id, stream)
	if err != nil {
		return task.Blob{}, err
	}
	blob.ContentType = stream.ContentType
	return blob, nil
}

// allowSpills gives the call its Spill, which ctx bounds. Pass the call's observation
// to the function that it returns, which removes what nothing will refer to.
func (w *Worker) allowSpills(ctx context.Context, call *task.Call) (tidy func(task.Observation)) {
	var spilled []task.Blob
	id := call.Tasks[0].ID
	call.Spill = func(open task.Opener) (task.Blob, error) {
		blob, err := w.spill(ctx, id, open)
		if err == nil {
			spilled = append(spilled, blob)
		}
		return blob, err
	}
	return func(seen task.Observation) {
		for _, blob := range spilled {
			if seen.Outcome == nil && seen.Latest == nil && seen.Verdict != task.Advanced {
				_ = w.store.DeleteBlob(ctx, blob) // or it goes with its task
			}
		}
	}
}
