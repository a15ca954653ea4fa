package config

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

// inDirWith runs the test among these files, and without the developer's own variables.
func inDirWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GATEWAY_") || strings.HasPrefix(name, "QUERYING_") {
			t.Setenv(name, "")
		}
	}
}

func commandLine(t *testing.T, args ...string) (flags Flags) {
	t.Helper()
	_, err := kong.Must(&flags).Parse(args)
	require.NoError(t, err)
	return flags
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	inDirWith(t, map[string]string{"gateway.yaml": minimal + `
keep: 1d
log_level: error
log_format: json
redis: ${UNSET_HERE}
redis_replicas: 2
api_tokens: [file]
`})
	t.Setenv("GATEWAY_KEEP", "2d")
	t.Setenv("GATEWAY_LOG_LEVEL", "debug")
	t.Setenv("GATEWAY_LOG_FORMAT", "")
	t.Setenv("GATEWAY_API_TOKENS", "one, two\n")
	c, err := Load(commandLine(t, "--keep=3d", "--redis=redis://flag", "--redis-replicas=0"))
	require.NoError(t, err)
	require.Equal(t,
		[]any{72 * time.Hour, slog.LevelDebug, "json", "redis://flag", 0, []string{"one", "two"}},
		[]any{c.Keep, c.LogLevel, c.LogFormat, c.Redis, c.RedisReplicas, c.APITokens})
}

func TestEveryTopLevelScalarHasAFlagAndAVariable(t *testing.T) {
	inDirWith(t, nil)
	for key := range keysOf[document]() {
		if key == "limits" || key == "archive" || key == "notify" || key == "upstreams" || key == "subscribers" || key == "apps" {
			continue
		}
		want := map[string]string{key: "0"}
		require.Equal(t, want, commandLine(t, "--"+strings.ReplaceAll(key, "_", "-"), "0").given())
		require.NotPanics(t, func() { _ = new(document).override(key, "0") })

		t.Setenv("GATEWAY_"+strings.ToUpper(key), "0")
		require.Equal(t, want, commandLine(t).given())
		t.Setenv("GATEWAY_"+strings.ToUpper(key), "")
	}
}

func TestABadFlagIsNamed(t *testing.T) {
	inDirWith(t, map[string]string{"gateway.yml": minimal})
	for flag, want := range map[string]string{
		"--keep=7":             `--keep or GATEWAY_KEEP: "7" needs a unit`,
		"--api-listen=:81":     "--api-listen or GATEWAY_API_LISTEN: other machines can reach",
		"--redis-replicas=two": "--redis-replicas or GATEWAY_REDIS_REPLICAS: expected a whole number",
		"--config=other.yaml":  "configuration: open other.yaml",
	} {
		_, err := Load(commandLine(t, flag))
		require.ErrorContains(t, err, want)
	}
}

func TestWithoutAFile(t *testing.T) {
	inDirWith(t, nil)
	_, err := Load(Flags{})
	require.ErrorContains(t, err, "set QUERYING_API_KEY")

	t.Setenv("QUERYING_API_KEY", "key\n")
	t.Setenv("QUERYING_BASE_URL", "http://127.0.0.1:9/")
	c, err := Load(Flags{})
	require.NoError(t, err)
	require.Equal(t, []Upstream{{Name: "querying", Profile: "querying", APIKey: "key", BaseURL: "http://127.0.0.1:9", Workers: 64, KeepFiles: true, Audit: true}}, c.Upstreams)
	require.EqualError(t, c.Upstreams[0].Wrap(errors.New("no")), "upstreams.querying: no")

	t.Setenv("QUERYING_BASE_URL", "localhost")
	_, err = Load(Flags{})
	require.ErrorContains(t, err, "QUERYING_BASE_URL: expected a URL")
}

func TestLoadStorageNeedsNothingElse(t *testing.T) {
	inDirWith(t, map[string]string{"other.yaml": `
data_dir: state
api_listen: :81
api_tokens: ${UNSET_HERE}
upstreams: {a: {profile: querying, api_key: "${UNSET_HERE}"}}
`, "typo.yaml": "reddis: redis://host"})
	c, err := LoadStorage(Flags{Config: "other.yaml", Redis: "redis://host", Keep: "?"})
	require.NoError(t, err)
	require.Equal(t, &Config{File: "other.yaml", DataDir: "state", Redis: "redis://host", Archive: Archive{After: DefaultArchiveAfter}}, c)

	c, err = LoadStorage(Flags{})
	require.NoError(t, err)
	require.Equal(t, &Config{Archive: Archive{After: DefaultArchiveAfter}}, c)

	_, err = LoadStorage(Flags{Config: "typo.yaml"})
	require.ErrorContains(t, err, `did you mean "redis"?`, "or it would export the wrong store")
}
