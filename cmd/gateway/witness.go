package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/datadir"
	"github.com/gateway/gateway/internal/store"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/terminal"
)

// witnessEvery is how far the witness may lag behind Redis when the gateway is killed.
const witnessEvery = 250 * time.Millisecond

// locateForServing is locateStore for a gateway that is to buy. It refuses the embedded
// store, new or old, to an installation whose latest tasks are in Redis or in another directory.
func locateForServing(cfg *config.Config, vendors map[string]task.Upstream) (located *config.Config, exists bool, err error) {
	if located, exists, err = locateStore(cfg); err != nil || cfg.Redis != "" {
		return located, exists, err
	}
	for _, witness := range datadir.Of(cfg).Witnesses() {
		if witness.NewerThanStore(located.DataDir) {
			return nil, false, fmt.Errorf("redis is not set, and this gateway's tasks are in %s, so the embedded store would buy their keys again: "+
				"set redis again, or move the tasks with `gateway export FILE --redis URL%s` and then `gateway import FILE --resume --data-dir %s%[2]s`. "+
				"If they are not needed, delete %[4]s", witness.Redis, configFlag(cfg), terminal.Word(located.DataDir), witness.Path)
		}
	}
	return located, exists, checkNotServedElsewhere(cfg, vendors, located.DataDir, exists)
}

// checkContinuity has the engine report what Redis lost while this gateway was stopped. An empty Redis at a
// new address, or under a configuration that has moved, lacks all that the earlier witness saw.
func checkContinuity(ctx context.Context, cfg *config.Config, vendors map[string]task.Upstream, st *store.Store) error {
	if cfg.Redis == "" {
		return nil
	}
	earlier, err := predecessorsOf(ctx, cfg, vendors, st)
	if err != nil {
		return err
	}
	marks := map[string]task.Watermark{}
	for _, other := range earlier {
		if other.Redis != "" {
			maps.Copy(marks, other.Witness().Upstreams)
		}
	}
	maps.Copy(marks, datadir.Of(cfg).Witness(cfg.Redis).Upstreams)
	return st.Continuity.Check(ctx, cfg.UpstreamNames(), marks)
}

// keepWitness keeps the witness up to date until stop is called, and once more then.
func keepWitness(ctx context.Context, cfg *config.Config, st *store.Store, log *slog.Logger) (stop func()) {
	if cfg.Redis == "" {
		return func() {}
	}
	witness, marks := datadir.Of(cfg).Witness(cfg.Redis), map[string]task.Watermark{}
	maps.Copy(marks, witness.Upstreams)
	witness.Upstreams = marks
	var told sync.Once
	update := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if !st.Continuity.Advance(ctx, marks) {
			return
		}
		if err := witness.Save(); err != nil {
			told.Do(func() {
				log.Info("data_dir cannot be written, so it keeps no witness of what Redis holds", "cause", err)
			})
		}
	}
	stopped := make(chan struct{})
	var loop sync.WaitGroup
	loop.Go(func() {
		for ticks := time.Tick(witnessEvery); ; {
			select {
			case <-ticks:
				update()
			case <-stopped:
				update()
				return
			}
		}
	})
	return func() {
		close(stopped)
		loop.Wait()
	}
}
