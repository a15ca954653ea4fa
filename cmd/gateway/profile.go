package main

import (
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/gateway/gateway/internal/upstream/morelogin"
	"github.com/gateway/gateway/internal/upstream/profile"
)

// profileCmd helps to choose and write profiles.
type profileCmd struct {
	List profileListCmd `cmd:"" help:"List the built-in profiles."`
	Show profileShowCmd `cmd:"" help:"Check a profile and print it."`
	Test profileTestCmd `cmd:"" help:"Say what a profile makes of a saved reply or webhook."`
}

type profileListCmd struct{}

// Run prints a line for each built-in profile.
func (profileListCmd) Run() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, name := range profile.Builtins() {
		p, err := profile.Load(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\n", name, p.Summary())
	}
	fmt.Fprint(table, "morelogin\tMoreLogin's cloud API (in Go)\nmorelogin-local\tMoreLogin's local API (in Go)\n")
	return table.Flush()
}

func loadProfile(name string) (*profile.Profile, error) {
	if name == morelogin.OpenAPI || name == morelogin.LocalAPI {
		return nil, fmt.Errorf("%s is written in Go and has no YAML; see docs/upstreams/morelogin.md", name)
	}
	return profile.Load(name)
}

type profileShowCmd struct {
	Profile string `arg:"" help:"A built-in name, or the path of a profile."`
}

// Run prints the profile as it is written.
func (c *profileShowCmd) Run() error {
	p, err := loadProfile(c.Profile)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(p.Text())
	return err
}
