package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
)

// upload is the file of --file.
type upload struct {
	*os.File
	size   int64
	digest []byte
	// taker is the index of the entry that it is for.
	taker int
}

func openUpload(path string, entries []entry) (u upload, err error) {
	takers := 0
	for i, e := range entries {
		if !e.Track && gjson.GetBytes(e.Input, "fileName").Exists() && !gjson.GetBytes(e.Input, "url").Exists() {
			u.taker = i
			takers++
		}
	}
	if takers != 1 {
		return u, badInput("--file needs exactly one task whose input has a fileName and no url, and there are %d", takers)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return u, badInput("--file: %s is not a regular file, and an upload needs its size beforehand", path)
	}
	if u.File, err = os.Open(path); err != nil {
		return u, badInput("--file: %w", err)
	}
	hash := sha256.New()
	if u.size, err = io.Copy(hash, u.File); err != nil {
		return u, badInput("--file: %w", errors.Join(err, u.Close()))
	}
	u.digest = hash.Sum(nil)
	return u, nil
}

// send streams the file once its task's turn has come, unless an earlier run has.
func (u upload) send(ctx context.Context, s *session, tasks []api.Task) (err error) {
	t := &tasks[u.taker]
	id := t.ID
	for task.Reason(t.Reason) == task.NeedsPredecessor || task.Reason(t.Reason) == task.ResourceBusy {
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		if *t, err = persist(ctx, s, func() (api.Task, error) { return s.client.Get(ctx, id, 0) }); err != nil {
			return err
		}
	}
	if task.Reason(t.Reason) != task.NeedsFile {
		return nil
	}
	file := task.File{Body: io.NewSectionReader(u.File, 0, u.size), Size: u.size, ContentType: mime.TypeByExtension(filepath.Ext(u.Name()))}
	if *t, err = s.client.Upload(ctx, id, file); err != nil {
		return fmt.Errorf("upload %s to %s: %w", u.Name(), id, err)
	}
	return nil
}
