package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/gateway/gateway/internal/task"
)

// Inspect returns what the settings of Redis put at risk.
func (s *Store) Inspect(ctx context.Context) ([]task.Finding, error) {
	if s.journal != nil {
		return nil, nil
	}
	cluster, ok := s.client.(*redis.ClusterClient)
	if !ok {
		return s.inspectNode(ctx, s.client)
	}
	var mu sync.Mutex
	var findings []task.Finding
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		found, err := s.inspectNode(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		for _, f := range found {
			if !slices.Contains(findings, f) {
				findings = append(findings, f)
			}
		}
		return err
	})
	return findings, err
}

func (s *Store) inspectNode(ctx context.Context, node redis.UniversalClient) (findings []task.Finding, err error) {
	info, err := node.InfoMap(ctx).Result()
	if err != nil {
		return nil, fmt.Errorf("read the settings of Redis: %w", err)
	}
	report := func(risk, fix string) { findings = append(findings, task.Finding{Risk: risk, Fix: fix}) }

	version := info["Server"]["redis_version"]
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < 7 {
		report("Redis "+version+" is older than any that the gateway is tested on", "use Redis 7.0 or later, or Valkey")
	}
	// The gateway's keys have no TTL, so the volatile policies leave them alone.
	if policy := info["Memory"]["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys") {
		report("with maxmemory-policy "+policy+", a full Redis silently deletes tasks and results", "set maxmemory-policy noeviction")
	}
	if info["Persistence"]["aof_enabled"] != "1" {
		report("without the append-only file, a restart of Redis loses every task since its last snapshot", "set appendonly yes")
	} else if node.ConfigGet(ctx, "appendfsync").Val()["appendfsync"] == "no" { // hosted servers may refuse CONFIG
		report("with appendfsync no, a power cut can lose half a minute of acknowledged tasks", "set appendfsync everysec, or always")
	}
	if n, _ := strconv.Atoi(info["Replication"]["connected_slaves"]); n < s.replicas {
		report(fmt.Sprintf("Redis has %d replicas and redis_replicas is %d, so every write will be refused", n, s.replicas),
			"add replicas, or lower redis_replicas")
	}
	return findings, nil
}
