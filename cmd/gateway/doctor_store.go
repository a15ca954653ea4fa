package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/cli"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/store"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/redisstore"
)

const theStore subject = "store"

// checkStore tries the store, and adds how full it is. A running gateway knows that
// best, since it also counts the results under way.
func checkStore(ctx context.Context, cfg *config.Config, apiURL string, transport http.RoundTripper) []cli.Finding {
	findings, facts := inspectStore(ctx, cfg)
	diagnosed, err := askFindings(ctx, cfg, apiURL, transport)
	if err == nil { // checkPublicURL reports a gateway that should have answered
		// The running gateway may have another Redis than the one that is being checked.
		diagnosed = slices.DeleteFunc(diagnosed, func(f api.Finding) bool { return f.Code == diagnosis.StoreUnsafe })
		facts.Room = nil
	}
	diagnosed = append(api.FindingsOf(facts).Findings, diagnosed...)
	// An upstream's problem may be one that the configuration under check will mend, so it fails no check.
	troubled := slices.ContainsFunc(diagnosed, func(f api.Finding) bool { return f.Upstream != "" && f.Level == diagnosis.Problem })
	diagnosed = slices.DeleteFunc(diagnosed, func(f api.Finding) bool { return f.Upstream != "" })
	if findings = append(findings, cli.Diagnosed(diagnosed)...); troubled {
		findings = append(findings, subject("gateway").found(cli.Note, "the running gateway reports a problem with an upstream", "run `gateway status`")...)
	}
	return findings
}

func askFindings(ctx context.Context, cfg *config.Config, apiURL string, transport http.RoundTripper) ([]api.Finding, error) {
	gateway, err := runningGateway(cfg, apiURL, transport)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return gateway.Findings(ctx)
}

func inspectStore(ctx context.Context, cfg *config.Config) (findings []cli.Finding, facts diagnosis.Facts) {
	fix := "check that Redis runs, and the address, user and password in redis"
	if cfg.Redis == "" {
		fix = "give the gateway's user a data_dir that it can read and write, or set redis"
		// Opening would create it, perhaps for another user than the gateway's.
		if _, err := os.Stat(cfg.DataDir); errors.Is(err, fs.ErrNotExist) {
			if err := canCreate(cfg.DataDir); err != nil {
				return theStore.found(cli.Problem, fmt.Sprintf("cannot create %s: %v", cfg.DataDir, err), fix), facts
			}
			return theStore.found(cli.OK, "embedded, to be created in "+cfg.DataDir, ""), facts
		}
	}
	alone := *cfg
	alone.Archive = config.Archive{} // which has its own check
	st, err := store.Open(ctx, &alone)
	if errors.Is(err, redisstore.ErrInUse) {
		return theStore.found(cli.OK, "embedded, in "+cfg.DataDir+", in use by a running gateway", ""), facts
	} else if err != nil {
		return theStore.found(cli.Problem, err.Error(), fix), facts
	}
	defer st.Close()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := st.Prepare(ctx, nil); err != nil {
		return theStore.found(cli.Problem, err.Error(), fix), facts
	}
	switch facts, err = readFacts(ctx, st, cfg); {
	case err != nil:
		return theStore.found(cli.Problem, err.Error(), fix), diagnosis.Facts{}
	case cfg.Redis == "":
		return theStore.found(cli.OK, "embedded, in "+cfg.DataDir, ""), facts
	default:
		return inspectRedis(ctx, st, cfg, facts), facts
	}
}

// readFacts reads what can be diagnosed of the store without a running gateway.
func readFacts(ctx context.Context, st *store.Store, cfg *config.Config) (diagnosis.Facts, error) {
	facts := diagnosis.Facts{Now: task.Now()}
	for _, name := range cfg.UpstreamNames() {
		capacities, err := st.Room.Capacity(ctx, name)
		if err != nil {
			return facts, err
		}
		for _, c := range capacities {
			facts.AddRoom(diagnosis.Room{Capacity: c})
		}
		if cfg.AllowUnsafeRedis {
			continue
		}
		durability, err := st.Redis.Server.Durability(ctx, name)
		if err != nil {
			return facts, err
		}
		facts.AddRedis(durability)
	}
	return facts, nil
}

// inspectRedis leaves eviction and persistence to the diagnosis, and calls them good
// only if Redis has said so.
func inspectRedis(ctx context.Context, st *store.Store, cfg *config.Config, facts diagnosis.Facts) (findings []cli.Finding) {
	inDoubt := slices.ContainsFunc(facts.Redis, func(d task.Durability) bool { return d.Unsafe(facts.Now) || d.Unverified(facts.Now) })
	risks, err := st.Redis.Server.Inspect(ctx)
	switch {
	case err != nil:
		findings = theStore.found(cli.Note, "Redis answers, but: "+err.Error(), "allow the gateway's user the command INFO")
	case cfg.AllowUnsafeRedis:
		findings = theStore.found(cli.Note, "Redis answers, and allow_unsafe_redis waives the check that it keeps tasks", "remove that setting in production")
	case len(risks) == 0 && !inDoubt:
		findings = theStore.found(cli.OK, "Redis answers, persists, and does not evict tasks", "")
	}
	for _, risk := range risks {
		level := cli.Problem
		if risk.Minor {
			level = cli.Note
		}
		findings = append(findings, theStore.found(level, risk.Risk, risk.Fix)...)
	}
	return findings
}

// canCreate tries the nearest directory that exists above dir, and leaves nothing there.
func canCreate(dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	trial, err := os.MkdirTemp(parent, ".doctor-")
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		return canCreate(parent)
	} else if err != nil {
		return err
	}
	return os.Remove(trial)
}
