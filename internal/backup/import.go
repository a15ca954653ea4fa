package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gateway/gateway/internal/task"
)

// Target is a store as an import writes it.
type Target interface {
	// CheckUpstream fails if the store holds another gateway's tasks under the upstream's name.
	CheckUpstream(context.Context, *Upstream) error
	// CheckRoom fails if the store cannot hold so many open tasks.
	CheckRoom(open int64) error
	PutBlob(ctx context.Context, owner task.ID, key string, r io.Reader) error
	// Restore stores what the lines hold, and leaves alone whatever the store has already.
	Restore(context.Context, []*Line) error
	// Finish makes all that was restored durable.
	Finish(context.Context) error
}

// Import loads an export, after reading it through once: a damaged file changes
// nothing. An interrupted import can be run again. No gateway should be using the store.
func Import(ctx context.Context, file io.ReadSeeker, to Target, how task.Restore) (Totals, error) {
	totals, err := check(ctx, file, to)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err == nil {
		err = load(ctx, file, to, how)
	}
	if err == nil {
		err = to.Finish(ctx)
	}
	if err != nil {
		return totals, fmt.Errorf("import: %w", err)
	}
	return totals, nil
}

func load(ctx context.Context, file io.Reader, to Target, how task.Restore) error {
	blobs := blobWriter{to: to}
	defer blobs.end(io.ErrUnexpectedEOF) //nolint:errcheck // only after another error
	var exportedAt task.Time
	var pending []*Line
	_, err := Read(file, func(l *Line) (err error) {
		if l.Chunk != nil {
			return blobs.add(ctx, l.Chunk)
		}
		exportedAt = cmp.Or(exportedAt, l.ExportedAt)
		if t := l.Task; t != nil && how.Unsent != nil {
			l.Task = how.Unsent(t, cmp.Or(exportedAt, t.CreatedAt))
		}
		if pending = append(pending, l); len(pending) == linesPage {
			err, pending = to.Restore(ctx, pending), nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return to.Restore(ctx, pending)
}

func check(ctx context.Context, file io.Reader, to Target) (Totals, error) {
	var totals Totals
	var declared *Totals
	var blobs blobChecker
	var open int64
	_, err := Read(file, func(l *Line) error {
		if l.Count(&totals); l.End != nil {
			declared = l.End
		}
		if l.Task != nil && !l.Task.Idle() {
			open++
		}
		if err := blobs.add(l.Chunk); err != nil || l.Upstream == nil {
			return err
		}
		return to.CheckUpstream(ctx, l.Upstream)
	})
	switch {
	case err != nil:
		return totals, err
	case declared == nil:
		return totals, errors.New("the file is cut short: it lacks its closing line")
	case *declared != totals:
		return totals, fmt.Errorf("the file should hold %d tasks and %d events, and holds %d and %d; of its %d kept files it holds %d",
			declared.Tasks, declared.Events, totals.Tasks, totals.Events, declared.Files, totals.Files)
	}
	return totals, to.CheckRoom(open)
}
