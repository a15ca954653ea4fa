package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

var (
	reference = regexp.MustCompile(`\$\$|\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}|\$\{`)
	braceless = regexp.MustCompile(`^\$[A-Z_][A-Z0-9_]*$`)
)

// expand replaces ${NAME}, ${NAME:-default} and $$, and trims the result. What
// a variable holds is never expanded again.
func expand(value string) (string, error) {
	value = strings.TrimSpace(value)
	if braceless.MatchString(value) {
		return "", errors.New("a variable needs braces; write ${NAME}, or $$ for a dollar sign")
	}
	var failure error
	expanded := reference.ReplaceAllStringFunc(value, func(match string) string {
		text, err := lookUp(match)
		if failure == nil {
			failure = err
		}
		return text
	})
	return expanded, failure
}

func lookUp(match string) (string, error) {
	switch match {
	case "$$":
		return "$", nil
	case "${":
		return "", errors.New("${ begins no variable; write ${NAME} or ${NAME:-default}, or $$ for a dollar sign")
	}
	name, fallback, optional := strings.Cut(match[len("${"):len(match)-len("}")], ":-")
	value, set := os.LookupEnv(name)
	switch value = strings.TrimSpace(value); {
	case value != "":
		return value, nil
	case optional:
		return fallback, nil
	case set:
		// Compose and CI systems pass a missing secret on as an empty variable.
		return "", fmt.Errorf("the variable %s is empty; give it a value, or write ${%[1]s:-} if it may be empty", name)
	default:
		return "", fmt.Errorf("the variable %s is not set; export it, or write ${%[1]s:-default}", name)
	}
}
