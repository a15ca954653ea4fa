package morelogin

import (
	"encoding/json"
	"fmt"
)

// object is a JSON object whose members stay as they were written, so that ids
// keep their digits and members unknown to the gateway reach MoreLogin.
type object map[string]json.RawMessage

// with sets a member, and returns o.
func (o object) with(name string, value any) object {
	o[name] = encode(value)
	return o
}

// encode marshals a value of this package's own making, which cannot fail.
func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("morelogin: encode %T: %v", value, err))
	}
	return data
}
