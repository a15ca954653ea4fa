// Package embedded is the store without a server: a Redis in memory, and the
// journal that makes it durable.
package embedded

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/backup"
	"github.com/gateway/gateway/internal/disk"
	"github.com/gateway/gateway/internal/record"
)

const repairPause = time.Second

// Journal makes the embedded store durable. It appends a line for each change, and
// replays the lines at the next start.
type Journal struct {
	path string
	// snapshot writes the whole store as an export.
	snapshot func(io.Writer) error

	// Locks are taken in this order: compacting, syncing, mu.
	compacting sync.Mutex
	syncing    sync.Mutex
	synced     atomic.Int64 // changes known to be on disk
	// These change under mu, and are read without it by Space, which a change may call.
	size, reserved atomic.Int64

	// mu is held from a change in memory until its line is written, so that the
	// lines are in the order of the changes.
	mu      sync.Mutex
	file    *os.File
	written int64 // changes
	// unwritten goes before the next line: the file's opening, or a line whose write failed.
	unwritten []byte
	usage     usage
	// broken is set when a write has failed although there was room for it, so that memory may be
	// ahead of the disk. Nothing is served until the unwritten line is written or, if there is
	// none, until a compaction has written out all of memory.
	broken   error
	brokenAt time.Time
	closed   bool
	// outdated is set while the first line names an earlier format.
	outdated bool
}

// OpenJournal replays the journal at path, and passes the resulting state to restore.
// It works on a full disk.
func OpenJournal(path string, restore func([]*backup.Line) error, snapshot func(io.Writer) error) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open journal: %w", err)
	}
	j := &Journal{path: path, snapshot: snapshot, file: file}
	if err := j.replay(restore); err != nil {
		return nil, errors.Join(fmt.Errorf("journal %s: %w", path, err), file.Close())
	}
	_ = os.Remove(j.snapshotPath()) // a crash may have left one
	j.reserved.Store(disk.FileSize(j.reservePath()))
	return j, nil
}

func (j *Journal) replay(restore func([]*backup.Line) error) error {
	var state fold
	// A torn line was never acknowledged, and is written over.
	size, err := backup.Read(j.file, func(l *backup.Line) error {
		j.usage.add(l)
		j.outdated = j.outdated || l.Format != 0 && l.Format < record.Format
		return state.add(l)
	})
	if err != nil && !errors.Is(err, backup.ErrTorn) {
		return err
	}
	if j.outdated { // a journal that cannot be migrated must not open, and then refuse each write
		if _, err := j.formatOffset(size); err != nil {
			return err
		}
	}
	if err := restore(state.lines()); err != nil {
		return err
	}
	// A crash may have cut off just the newline of the last line, so the next write begins with one.
	j.unwritten = []byte("\n")
	if !state.started {
		size, j.unwritten = 0, backup.FirstLine // blanks would otherwise stand before the format, on its line
	}
	j.size.Store(size)
	j.usage.compacted = state.liveSize(size)
	if err := j.file.Truncate(size); err != nil {
		return err
	}
	_ = j.append(nil) // on a full disk it goes with the first change
	return errors.Join(j.file.Sync(), disk.SyncDir(j.Dir()))
}

// append needs mu. What it fails to write stays in unwritten.
func (j *Journal) append(text []byte) error {
	if len(j.unwritten) > 0 {
		text = append(j.unwritten[:len(j.unwritten):len(j.unwritten)], text...)
	}
	if _, err := j.file.WriteAt(text, j.size.Load()); err != nil {
		j.unwritten = text
		return err
	}
	j.size.Add(int64(len(text)))
	j.unwritten = nil
	return nil
}

// Record runs a change to the store, and returns once its lines are on disk. If
// the disk has no room for the claim, it returns task.ErrFull and changes nothing.
func (j *Journal) Record(c Claim, change func() ([]Entry, error)) error {
	if err := j.write(c, change); err != nil {
		return err
	}
	return j.Sync()
}

func (j *Journal) write(c Claim, change func() ([]Entry, error)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.usable(); err != nil {
		return err
	}
	defer j.compactIfDue()
	if err := j.makeRoom(c); err != nil {
		return err
	}
	if err := j.raiseFormat(); err != nil {
		return fmt.Errorf("write journal: %w", err)
	}
	// A change may fail after it has changed memory, and the journal must then still follow.
	entries, err := change()
	if len(entries) > 0 {
		err = errors.Join(err, j.writeEntries(entries, c.size))
	}
	return err
}

// writeEntries needs mu. Size is about that of the lines.
func (j *Journal) writeEntries(entries []Entry, size int64) (err error) {
	j.written++
	text := make([]byte, 0, size)
	for _, e := range entries {
		j.usage.add(e.Line)
		if e.text == nil {
			if e.text, err = e.Line.Encode(); err != nil {
				return j.fail(err)
			}
		}
		text = append(text, e.text...)
	}
	if j.append(text) == nil {
		return nil
	}
	// Another process took the room meanwhile, or a quota does not show as used space.
	j.resizeReserve(0)
	if err := j.append(nil); err != nil {
		j.broken, j.brokenAt = fmt.Errorf("write journal: %w", err), time.Now()
	}
	return j.broken
}

var formatDigit = regexp.MustCompile(`^\s*\{\s*"format"\s*:\s*(\d)`)

// formatOffset finds the digit of the format, with which every gateway begins its journal.
// It looks no further, since a task's input may have a member of that name too.
func (j *Journal) formatOffset(size int64) (int64, error) {
	at := formatDigit.FindReaderSubmatchIndex(bufio.NewReader(io.NewSectionReader(j.file, 0, size)))
	if at == nil {
		return 0, errors.New("its first line names no format")
	}
	return int64(at[2]), nil
}

// raiseFormat needs mu. Lines of an older format are lines of this one too, so a journal
// is migrated by one byte, which keeps out a gateway that would drop the new fields.
func (j *Journal) raiseFormat() error {
	if !j.outdated {
		return nil
	}
	at, err := j.formatOffset(j.size.Load())
	if err != nil {
		return err
	}
	if _, err := j.file.WriteAt([]byte{'0' + record.Format}, at); err != nil {
		return err
	}
	j.outdated = false
	return j.file.Sync()
}

// Sync returns once every change made so far is on disk. Callers that wait
// together share one fsync.
func (j *Journal) Sync() error {
	j.mu.Lock()
	needed, err := j.written, j.usable()
	j.mu.Unlock()
	if err != nil || j.synced.Load() >= needed {
		return err
	}
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if j.synced.Load() >= needed {
		return nil
	}
	j.mu.Lock()
	file, written, err := j.file, j.written, j.usable()
	j.mu.Unlock()
	if err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		return j.fail(err)
	}
	j.synced.Store(written)
	return nil
}

// usable needs mu. While the journal is broken it tries a repair now and then.
func (j *Journal) usable() error {
	if j.closed {
		return os.ErrClosed
	}
	if j.broken != nil && time.Since(j.brokenAt) > repairPause {
		j.brokenAt = time.Now()
		if len(j.unwritten) > 0 && j.append(nil) == nil {
			j.broken = nil
		} else {
			j.startCompaction()
		}
	}
	return j.broken
}

// fail needs mu. It is for a failure that only a compaction can repair.
func (j *Journal) fail(err error) error {
	j.broken, j.brokenAt, j.unwritten = fmt.Errorf("write journal: %w", err), time.Now(), nil
	return j.broken
}

// Close waits for a compaction that is under way.
func (j *Journal) Close() error {
	j.compacting.Lock()
	defer j.compacting.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	return j.file.Close()
}
