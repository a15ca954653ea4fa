package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gateway/gateway/internal/cli"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/datadir"
	"github.com/gateway/gateway/internal/store"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
	"github.com/gateway/gateway/redisstore"
)

// locateStore returns the configuration with the embedded store's directory filled in,
// and whether the store exists. It leaves cfg alone, since a reload compares the settings as written.
func locateStore(cfg *config.Config) (located *config.Config, exists bool, err error) {
	if cfg.Redis != "" {
		return cfg, true, nil
	}
	located = new(*cfg)
	located.DataDir, exists, err = datadir.Of(cfg).Choose()
	return located, exists, err
}

// embeddedOf returns the configuration of the embedded store that a gateway had before
// redis was set. Each part of the archive that lies in its directory is taken from there.
func embeddedOf(cfg *config.Config) (*config.Config, bool, error) {
	before := *cfg
	before.Redis = ""
	located, exists, err := locateStore(&before)
	if err != nil {
		return nil, false, err
	}
	if _, err := os.Stat(filepath.Join(located.DataDir, "archive.db")); err == nil {
		located.Archive.Database = nil
	}
	if _, err := os.Stat(filepath.Join(located.DataDir, "blobs")); err == nil {
		located.Archive.Blobs = nil
	}
	return located, exists, nil
}

// configFlag repeats, for a command in a message, the flag that names the configuration file, if there is one.
func configFlag(cfg *config.Config) string {
	if cfg.File == "" {
		return ""
	}
	return " --config " + terminal.Word(cfg.File)
}

// leftBehindError means that redis was set without moving the embedded store's tasks there.
type leftBehindError struct {
	dir        string
	configFlag string
}

func (e *leftBehindError) problem() string {
	return fmt.Sprintf("the embedded store in %s has tasks that this Redis has not imported, so their keys would be bought again", e.dir)
}

func (e *leftBehindError) fix() string {
	return fmt.Sprintf("move them with `gateway export tasks.jsonl --embedded --data-dir %s%s` and then `gateway import tasks.jsonl --resume%s`, "+
		"with the same redis setting. If they are not needed, move that directory away, or set data_dir to the absolute path of another",
		terminal.Word(e.dir), e.configFlag, cmp.Or(e.configFlag, " --redis URL"))
}

func (e *leftBehindError) Error() string { return e.problem() + ": " + e.fix() }

// checkNoneLeftBehind fails if Redis lacks the tasks of an embedded store that this
// configuration would use without it, or that has served its accounts.
func checkNoneLeftBehind(ctx context.Context, cfg *config.Config, vendors map[string]task.Upstream, st *store.Store) error {
	if cfg.Redis == "" {
		return nil
	}
	dirs, _ := datadir.Of(cfg).Stores() // a store that this user cannot read was not this gateway's
	earlier, err := predecessorsOf(ctx, cfg, vendors, st)
	if err != nil {
		return fmt.Errorf("%w: %w", redisstore.ErrUnreachable, err)
	}
	for _, other := range earlier {
		if other.Redis == "" {
			dirs = append(dirs, filepath.Dir(other.File))
		}
	}
	for _, dir := range dirs {
		imported, err := st.Backup.HasImported(ctx, filepath.Join(dir, datadir.Journal))
		if err != nil {
			return fmt.Errorf("compare Redis with the embedded store in %s: %w", dir, err)
		}
		if !imported {
			return &leftBehindError{dir: dir, configFlag: configFlag(cfg)}
		}
	}
	return nil
}

// checkLeftBehind is checkNoneLeftBehind for the doctor. A Redis that cannot be reached is checkStore's to report.
func checkLeftBehind(ctx context.Context, cfg *config.Config, vendors map[string]task.Upstream) []cli.Finding {
	if cfg.Redis == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	st, err := store.Open(ctx, cfg)
	if err != nil {
		return nil
	}
	defer st.Close()
	err = checkNoneLeftBehind(ctx, cfg, vendors, st)
	if left, ok := errors.AsType[*leftBehindError](err); ok {
		return theStore.found(cli.Problem, left.problem(), left.fix())
	} else if err != nil && !errors.Is(err, redisstore.ErrUnreachable) {
		return theStore.found(cli.Problem, err.Error(), "if that store is not needed, move its directory away")
	}
	return nil
}
