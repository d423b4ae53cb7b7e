package config

import (
	"os"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// Principal says what someone may do. With no Token or TokenHash, its name is an
// OIDC subject, or "group:" and an OIDC group.
type Principal struct {
	Token     string   `json:"token,omitzero" jsonschema:"A Bearer token, best given as ${VARIABLE}."`
	TokenHash string   `json:"tokenHash,omitzero" jsonschema:"The hash of a Bearer token, as holdfast token writes it."`
	Allow     []string `json:"allow,omitzero" jsonschema:"Globs of the tools that it may use, as SERVER__TOOL."`
	Deny      []string `json:"deny,omitzero" jsonschema:"Globs of the tools that it may not use. They win over allow."`
	Admin     bool     `json:"admin,omitzero" jsonschema:"It may manage servers and decide anyone's held calls."`
	Approves  bool     `json:"approves,omitzero" jsonschema:"It may decide its own held calls."`
}

func (c *Config) checkPrincipals(root *document.Node) error {
	if c.OIDC != nil && (c.OIDC.Issuer == "" || c.OIDC.Audience == "") {
		return root.Get("oidc").Errorf(`"oidc" needs both "issuer" and "audience"`)
	}
	for _, n := range root.Get("principals").Children() {
		token, hash := n.Get("token"), n.Get("tokenHash")
		if token != nil && hash != nil {
			return hash.Errorf(`%q has both "token" and "tokenHash"; remove one`, n.Key)
		}
		if hash != nil && c.Principals[n.Key].TokenHash == "" {
			return hash.Errorf("the tokenHash of %q is empty; make one with: holdfast token", n.Key)
		}
	}
	return nil
}

// expandTokens refuses an empty token, which would turn its holder's rights
// into those of any OIDC subject with the same name.
func (c *Config) expandTokens(principals *document.Node) error {
	x := expansion{env: parseEnvironment(os.Environ())}
	for _, n := range principals.Children() {
		p, ok := c.Principals[n.Key]
		token := n.Get("token")
		if !ok || token == nil {
			continue
		}
		p.Token = x.expand(p.Token)
		if x.err != nil {
			return token.Errorf("the token of %q: %v", n.Key, x.err)
		}
		if p.Token == "" {
			return token.Errorf("the token of %q is empty; make one with: holdfast token", n.Key)
		}
		c.Principals[n.Key] = p
	}
	return nil
}
