package cli

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

// fileWait is how long one request waits for a file that is pending, and a get without --wait for all.
const fileWait = 30 * time.Second

// saveFiles saves the files that are kept, and fails if that is not all. A pending file is
// waited for until waiting ends.
func (s *session) saveFiles(ctx, waiting context.Context, t api.Task, saved *savedFiles) error {
	missing := 0
	for n := range t.Files {
		for t.Files[n].State == task.FilePending && waiting.Err() == nil {
			if later, err := s.client.AwaitFile(waiting, t.ID, n, fileWait); err == nil {
				t = later
			} else if !errors.Is(err, errTimeout) {
				return err
			} else if t, err = s.client.Get(ctx, t.ID, 0); err != nil { // other files may be kept by now
				return err
			}
		}
		if f := t.Files[n]; f.State != task.FileKept {
			s.notef("file %d is %s: %s", n, f.State, terminal.Line(string(f.Error)))
			missing++
			continue
		}
		path, err := s.saveFile(ctx, t, n, saved)
		if err != nil {
			return fmt.Errorf("save file %d: %w", n, err)
		}
		if err := saved.add(path, t.Files[n]); err != nil {
			return err
		}
		if _, err := fmt.Fprintln(s.Out, path); err != nil {
			return err
		}
	}
	if missing > 0 {
		return api.NoResult.Errorf("%d of %s could not be saved", missing, count(len(t.Files), "file"))
	}
	return nil
}

// saveFile gives a file its name only once it is whole.
func (s *session) saveFile(ctx context.Context, t api.Task, n int, saved *savedFiles) (string, error) {
	path, present, err := saved.placeFor(t.Files[n])
	if present || err != nil {
		return path, err
	}
	partial, digest, err := download(saved.dir, func(to io.Writer) error { return s.client.File(ctx, t.ID, n, to) })
	defer os.Remove(partial)
	if err != nil {
		return "", err
	}
	if digest != string(t.Files[n].SHA256) {
		return "", errors.New("its bytes are not those that were kept: the blob store is damaged")
	}
	return saved.publish(partial, t.Files[n])
}

// download writes a hidden file in dir, and returns its path and digest. The caller renames or removes it.
// The name is random, since overlapping runs of a script download the same file.
func download(dir string, write func(io.Writer) error) (path, digest string, err error) {
	path = filepath.Join(dir, "."+rand.Text()+".part")
	partial, err := os.Create(path)
	if err != nil {
		return path, "", err
	}
	hash := sha256.New()
	err = errors.Join(write(io.MultiWriter(partial, hash)), partial.Close())
	return path, hex.EncodeToString(hash.Sum(nil)), err
}
