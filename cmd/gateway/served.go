package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/datadir"
	"github.com/gateway/gateway/internal/store"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

// accountsOf returns the account of each upstream, in the configuration's order.
func accountsOf(cfg *config.Config, vendors map[string]task.Upstream) (accounts []datadir.Account) {
	for _, u := range cfg.Upstreams {
		accounts = append(accounts, datadir.AccountAt(vendors[u.Name].Traits().BaseURL, u.APIKey, u.ClientID))
	}
	return accounts
}

// rememberAccounts notes that the configuration's store serves its accounts. A gateway runs without the note too.
func rememberAccounts(cfg *config.Config, dataDir string, vendors map[string]task.Upstream, log *slog.Logger) {
	served := datadir.ServedByStore(dataDir)
	if cfg.Redis != "" {
		served = datadir.ServedByRedis(datadir.Of(cfg).Witness(cfg.Redis))
	}
	if err := served.Add(accountsOf(cfg, vendors)); err != nil {
		log.Info("the user's data directory cannot be written, so it keeps no note of which store serves these accounts", "cause", err)
	}
}

// checkNotServedElsewhere fails if the embedded store in dir is a stranger to the configuration's accounts,
// and another store has served one of them. That is how it looks when the file has moved, or is not given.
func checkNotServedElsewhere(cfg *config.Config, vendors map[string]task.Upstream, dir string, exists bool) error {
	own, accounts := datadir.ServedByStore(dir), accountsOf(cfg, vendors)
	// A store without a note has been moved or imported, or is an earlier release's.
	if cfg.AbsoluteDataDir || exists && (len(own.Accounts) == 0 || own.AnyOf(accounts...)) {
		return nil
	}
	for _, other := range own.Others() {
		for i, u := range cfg.Upstreams {
			// The sandbox's file names a data_dir, and may be tried in any number of directories.
			if !other.AnyOf(accounts[i]) || cfg.DataDir != "" && onLoopback(u.BaseURL) {
				continue
			}
			where, setting := other.Redis, "redis"
			if other.Redis == "" {
				where, setting = filepath.Dir(other.File), "data_dir"
			}
			return fmt.Errorf("the account of upstream %s has its tasks in %s, so the store in %s would buy their keys again: "+
				"set %s to %[2]s. If you do want a second store, start once with --data-dir %[5]s", u.Name, where, dir, setting, terminal.Word(dir))
		}
	}
	return nil
}

// predecessorsOf returns the other stores that have served one of the accounts, if Redis has yet to store
// a task of any upstream.
func predecessorsOf(ctx context.Context, cfg *config.Config, vendors map[string]task.Upstream, st *store.Store) (earlier []datadir.Served, err error) {
	own, accounts := datadir.ServedByRedis(datadir.Of(cfg).Witness(cfg.Redis)), accountsOf(cfg, vendors)
	if cfg.AbsoluteDataDir {
		return nil, nil
	}
	for _, name := range cfg.UpstreamNames() {
		if mark, _, err := st.Redis.Accounts.Watermark(ctx, name); err != nil || mark.Commits > 0 {
			return nil, err
		}
	}
	return slices.DeleteFunc(own.Others(), func(other datadir.Served) bool { return !other.AnyOf(accounts...) }), nil
}

func onLoopback(address string) bool {
	u, err := url.Parse(address)
	return err == nil && config.IsLoopback(u.Hostname())
}
