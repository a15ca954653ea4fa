package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gateway/gateway/internal/backup"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/store"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
	"github.com/gateway/gateway/internal/upstream/catalog"
	"github.com/gateway/gateway/internal/words"
	"github.com/gateway/gateway/reconcile"
)

type exportCmd struct {
	File         string `arg:"" optional:"" default:"-" help:"Where to write. Default: standard output."`
	Embedded     bool   `help:"Export the embedded store although redis is set, to move its tasks there."`
	Partial      bool   `help:"Export although the archive is not configured or is gone, or kept files are missing."`
	config.Flags `embed:""`
}

func (c *exportCmd) Help() string {
	return `The file holds results and the key of the callback URLs, so only its owner can read it. Stop a gateway on the embedded store first; one on Redis may go on running.

Example:

    gateway export backup.jsonl`
}

func (c *exportCmd) Run(ctx context.Context) error {
	cfg, err := config.LoadStorage(c.Flags)
	if err != nil {
		return err
	}
	locate := locateStore
	if c.Embedded {
		locate = embeddedOf
	}
	cfg, exists, err := locate(cfg)
	if err != nil {
		return err
	}
	// Opening would create a store, and an empty backup would pass for a good one.
	if !exists {
		return fmt.Errorf("nothing to export: there is no embedded store in %s. Give the gateway's own data_dir or redis", cfg.DataDir)
	}
	return withStore(ctx, cfg, "exported", func(st *store.Store) (backup.Totals, error) {
		// A part must not take the place of the last whole backup.
		if lacks, err := st.Backup.LacksArchive(ctx); err != nil {
			return backup.Totals{}, err
		} else if lacks && !c.Partial {
			return backup.Totals{}, errors.New("tasks have moved to an archive that is not configured here or is gone, and would be left out. " +
				"Give the gateway's own archive setting, or export the rest with --partial")
		}
		if c.File == "-" {
			return c.write(ctx, st, os.Stdout)
		}
		return c.writeFile(ctx, st)
	})
}

func (c *exportCmd) write(ctx context.Context, st *store.Store, w io.Writer) (backup.Totals, error) {
	totals, err := st.Backup.Export(ctx, w)
	if c.Partial && errors.Is(err, backup.ErrLacksBlobs) {
		return totals, nil
	}
	return totals, err
}

// writeFile leaves the last backup in place until this one is whole.
func (c *exportCmd) writeFile(ctx context.Context, st *store.Store) (backup.Totals, error) {
	file, err := os.CreateTemp(filepath.Dir(c.File), filepath.Base(c.File)+".*") // with mode 0600
	if err != nil {
		return backup.Totals{}, err
	}
	defer os.Remove(file.Name())
	totals, err := c.write(ctx, st, file)
	if closing := errors.Join(file.Sync(), file.Close()); closing != nil {
		return totals, closing
	}
	switch partial := c.File + ".partial"; {
	case errors.Is(err, backup.ErrLacksBlobs): // The last backup may have the only copy of those files.
		return totals, cmp.Or(os.Rename(file.Name(), partial),
			fmt.Errorf("%w, so %s is unchanged and the rest is in %s. To replace it anyway, give --partial", err, c.File, partial))
	case err != nil:
		return totals, err
	}
	return totals, os.Rename(file.Name(), c.File)
}

type importCmd struct {
	File         string `arg:"" type:"existingfile" help:"What gateway export wrote."`
	Resume       bool   `help:"Hold no task. Use it only if the exported gateway has stayed stopped."`
	config.Flags `embed:""`
}

func (c *importCmd) Help() string {
	return `Name the store with each of --config, --redis and --data-dir that serve gets. The file is checked whole before anything is written, and an interrupted import can be run again. No gateway should be using the store.

A task that was unsent in the export may have been bought since. Unless its upstream would take it for a duplicate, it is held until gateway resume UPSTREAM.

Example, to move a stopped gateway from the embedded store to Redis:

    gateway export backup.jsonl
    gateway import backup.jsonl --resume --redis redis://127.0.0.1:6379/0`
}

func (c *importCmd) Run(ctx context.Context) error {
	cfg, err := config.LoadStorage(c.Flags)
	if err != nil {
		return err
	}
	if cfg, _, err = locateStore(cfg); err != nil {
		return err
	}
	// A gateway that is started with other settings would not find these tasks, and would buy their keys again.
	if c.Config == "" && c.Redis == "" && c.DataDir == "" {
		return fmt.Errorf("say which store to fill: give each of --config, --redis and --data-dir that serve gets. If serve runs in this directory with none of them, give%s",
			cmp.Or(configFlag(cfg), " --data-dir "+terminal.Word(cfg.DataDir)))
	}
	file, err := os.Open(c.File)
	if err != nil {
		return fmt.Errorf("import reads its file twice, so give it a path: %w", err)
	}
	defer file.Close()
	serving, upstreams := c.upstreams()
	var how task.Restore
	held := map[string]int{}
	if !c.Resume {
		hold := reconcile.HoldUnsent(serving, upstreams)
		how.Unsent = func(t *task.Task, exportedAt task.Time) *task.Task {
			if t = hold(t, exportedAt); t.Reason == task.Restored {
				held[t.ID.Upstream()]++
			}
			return t
		}
	}
	if err := withStore(ctx, cfg, "imported", func(st *store.Store) (backup.Totals, error) { return st.Backup.Import(ctx, file, how) }); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(held)) {
		fmt.Fprintf(os.Stderr, "%s of %s held: unsent in the export, and perhaps bought since. "+
			"Cancel what was bought, then send the rest with `gateway resume %[2]s`\n", words.Count(held[name], "task"), name)
	}
	return nil
}

// upstreams returns none if the configuration names only a store. The gateway then
// releases, when it starts, what it finds need not be held.
func (c *importCmd) upstreams() (*config.Config, map[string]task.Upstream) {
	if cfg, err := config.Load(c.Flags); err == nil {
		if upstreams, err := catalog.Open(cfg, nil); err == nil {
			return cfg, upstreams
		}
	}
	return &config.Config{}, nil
}

func withStore(ctx context.Context, cfg *config.Config, verb string, move func(*store.Store) (backup.Totals, error)) error {
	st, err := store.Open(ctx, cfg)
	if err != nil {
		return err
	}
	var totals backup.Totals
	if err = st.Prepare(ctx, nil); err == nil {
		totals, err = move(st)
	}
	if err = errors.Join(err, st.Close()); err != nil {
		return err
	}
	place := cfg.DataDir
	if cfg.Redis != "" {
		place = "Redis" // its URL may hold a password
	}
	fmt.Fprintf(os.Stderr, "%s %s and %s (store: %s)\n", verb, words.Count(totals.Tasks, "task"), words.Count(totals.Events, "event"), place)
	return nil
}
