package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// Flags are the command-line flags and their variables, for kong. All are text,
// so that empty can mean "not given" and the file's rules apply to them.
type Flags struct {
	Config           string   `name:"config" env:"GATEWAY_CONFIG" placeholder:"FILE" help:"Configuration file. Default: gateway.yaml, if there is one."`
	PublicURL        string   `name:"public-url" env:"GATEWAY_PUBLIC_URL" placeholder:"URL" help:"How upstreams reach the webhook listener. Without it, tasks are only polled."`
	FilesURL         string   `name:"files-url" env:"GATEWAY_FILES_URL" placeholder:"URL" help:"A public address of the webhook listener, for lasting links. Without it, only the API's address serves them."`
	HooksListen      string   `name:"hooks-listen" env:"GATEWAY_HOOKS_LISTEN" placeholder:"HOST:PORT" help:"Address for webhooks. Default: 127.0.0.1:8080."`
	APIListen        string   `name:"api-listen" env:"GATEWAY_API_LISTEN" placeholder:"HOST:PORT" help:"Address for the API, console and metrics. Default: 127.0.0.1:8081."`
	APITokens        []string `name:"api-tokens" env:"GATEWAY_API_TOKENS" placeholder:"TOKEN" help:"Bearer tokens for the API. Required unless its address is loopback."`
	Redis            string   `name:"redis" env:"GATEWAY_REDIS" placeholder:"URL" help:"Redis server, Sentinel group or Cluster. Default: the embedded store."`
	RedisReplicas    string   `name:"redis-replicas" env:"GATEWAY_REDIS_REPLICAS" placeholder:"N" help:"Replicas that each commit waits for. Default: 0."`
	AllowUnsafeRedis string   `name:"allow-unsafe-redis" env:"GATEWAY_ALLOW_UNSAFE_REDIS" placeholder:"true" help:"Buy tasks although Redis may evict them, or lose them in a restart. Default: false."`
	DataDir          string   `name:"data-dir" env:"GATEWAY_DATA_DIR" placeholder:"DIR" help:"Directory of the embedded store. Default: where one is found; a new one goes beside the configuration file."`
	Keep             string   `name:"keep" env:"GATEWAY_KEEP" placeholder:"DURATION" help:"How long settled tasks are kept, such as 30d. Default: forever."`
	LogLevel         string   `name:"log-level" env:"GATEWAY_LOG_LEVEL" placeholder:"LEVEL" help:"debug, info, warn or error. Default: info."`
	LogFormat        string   `name:"log-format" env:"GATEWAY_LOG_FORMAT" placeholder:"FORMAT" help:"text or json. Default: text."`
	Currency         string   `name:"currency" env:"GATEWAY_CURRENCY" placeholder:"LABEL" help:"Shown with every amount, such as USD. Default: none."`
	CostLabels       []string `name:"cost-labels" env:"GATEWAY_COST_LABELS" placeholder:"NAME" help:"Labels that the ledger keeps, besides those of fair_by and budgets."`
	JaegerURL        string   `name:"jaeger-url" env:"GATEWAY_JAEGER_URL" placeholder:"URL" help:"Jaeger's UI, for the console's links. Default: http://127.0.0.1:16686."`
}

// given returns the values of the flags that are set, by their keys in the file.
func (f Flags) given() map[string]string {
	given := map[string]string{}
	for key, value := range map[string]string{
		"public_url": f.PublicURL, "files_url": f.FilesURL, "hooks_listen": f.HooksListen, "api_listen": f.APIListen,
		"api_tokens": strings.Join(f.APITokens, ","), "redis": f.Redis, "redis_replicas": f.RedisReplicas,
		"data_dir": f.DataDir, "keep": f.Keep, "log_level": f.LogLevel, "log_format": f.LogFormat,
		"jaeger_url": f.JaegerURL, "allow_unsafe_redis": f.AllowUnsafeRedis, "currency": f.Currency, "cost_labels": strings.Join(f.CostLabels, ","),
	} {
		if value = strings.TrimSpace(value); value != "" {
			given[key] = value
		}
	}
	return given
}

// Load returns the configuration for serving. With no file, QUERYING_API_KEY
// alone sets up an upstream named querying.
func Load(flags Flags) (*Config, error) {
	name, data, err := readFile(flags.Config)
	if err != nil {
		return nil, err
	}
	if name == "" {
		if strings.TrimSpace(os.Getenv("QUERYING_API_KEY")) == "" {
			return nil, errors.New("no upstream is configured; set QUERYING_API_KEY, or describe your upstreams " +
				"in gateway.yaml (see docs/reference/configuration.md), or try `gateway demo`, which needs neither")
		}
		data = []byte(withoutFile)
	}
	c, err := parse(name, data, flags)
	if err == nil {
		c.File = name
	}
	return c, err
}

const withoutFile = `upstreams: {querying: {profile: querying, api_key: "${QUERYING_API_KEY}", base_url: "${QUERYING_BASE_URL:-}"}}`

// Parse returns the configuration in data. name is the file's path, for
// messages and for relative paths.
func Parse(name string, data []byte) (*Config, error) { return parse(name, data, Flags{}) }

func parse(name string, data []byte, flags Flags) (*Config, error) {
	r, err := read(name, data, flags.given(), nil)
	if err != nil {
		return nil, err
	}
	var c Config
	r.server(&c)
	r.storage(&c)
	c.Notify = r.notify()
	c.Limits, c.Upstreams, c.Subscribers = r.limits(), r.upstreams(c.Apps), r.subscribers()
	return r.result(&c)
}

// LoadStorage returns only File, Redis, RedisReplicas, DataDir, Archive and CostLabels. It does not
// look at other values, so that a backup needs no upstream's secrets.
func LoadStorage(flags Flags) (*Config, error) {
	name, data, err := readFile(flags.Config)
	if err != nil {
		return nil, err
	}
	r, err := read(name, data, flags.given(), []string{
		"public_url", "files_url", "hooks_listen", "api_listen", "api_tokens", "keep", "log_level", "log_format",
		"jaeger_url", "notify", "currency", "limits", "upstreams", "subscribers", "apps",
	})
	if err != nil {
		return nil, err
	}
	c := Config{File: name}
	r.storage(&c)
	r.costs(&c)
	return r.result(&c)
}

// readFile returns no name if none was given and the default does not exist.
func readFile(given string) (name string, data []byte, err error) {
	name = cmp.Or(given, "gateway.yaml")
	switch data, err = os.ReadFile(name); {
	case err == nil:
		return name, data, nil
	case given != "" || !errors.Is(err, fs.ErrNotExist):
		return "", nil, fmt.Errorf("configuration: %w", err)
	}
	if _, err := os.Stat("gateway.yml"); err == nil {
		return readFile("gateway.yml")
	}
	return "", nil, nil
}

// override puts a flag's value in the place of the file's.
func (d *document) override(key, value string) (err error) {
	switch key {
	case "api_tokens":
		d.APITokens = strings.Split(value, ",")
	case "cost_labels":
		d.CostLabels = strings.Split(value, ",")
	case "redis_replicas":
		if d.RedisReplicas, err = strconv.Atoi(value); err != nil {
			return errors.New("expected a whole number, in digits only")
		}
	case "allow_unsafe_redis":
		if d.AllowUnsafeRedis, err = strconv.ParseBool(value); err != nil {
			return errors.New("expected true or false")
		}
	case "keep":
		return d.Keep.UnmarshalText([]byte(value))
	default:
		*map[string]*string{
			"public_url": &d.PublicURL, "files_url": &d.FilesURL, "hooks_listen": &d.HooksListen, "api_listen": &d.APIListen,
			"redis": &d.Redis, "data_dir": &d.DataDir, "log_level": &d.LogLevel, "log_format": &d.LogFormat,
			"jaeger_url": &d.JaegerURL, "currency": &d.Currency,
		}[key] = value
	}
	return nil
}
