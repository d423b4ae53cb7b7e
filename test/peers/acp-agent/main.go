// Command acp-agent is an agent with no model, made of the ACP and MCP SDKs. It takes a prompt
// of the form "SERVER TOOL JSON" as a call to make, and says what came back.
//
// Like many agents it starts servers in its own folder, with little of its environment.
// It never stops one, so that a test sees what holdfast releases.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type agent struct {
	acp.Agent // the methods that no test calls

	editor  func() *acp.AgentSideConnection
	servers sync.Map // a session's id and a server's name → *mcp.ClientSession
}

func main() {
	a := new(agent)
	a.editor = sync.OnceValue(func() *acp.AgentSideConnection { return acp.NewAgentSideConnection(a, os.Stdout, os.Stdin) })
	<-a.editor().Done()
}

func (*agent) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{ProtocolVersion: acp.ProtocolVersionNumber, AgentCapabilities: acp.AgentCapabilities{LoadSession: true}}, nil
}

func (a *agent) NewSession(ctx context.Context, r acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	id := acp.SessionId(rand.Text())
	return acp.NewSessionResponse{SessionId: id}, a.connect(ctx, id, r.McpServers)
}

func (a *agent) LoadSession(ctx context.Context, r acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	return acp.LoadSessionResponse{}, a.connect(ctx, r.SessionId, r.McpServers)
}

func (a *agent) ResumeSession(ctx context.Context, r acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	return acp.ResumeSessionResponse{}, a.connect(ctx, r.SessionId, r.McpServers)
}

func (*agent) CloseSession(context.Context, acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	return acp.CloseSessionResponse{}, nil
}

func (*agent) Cancel(context.Context, acp.CancelNotification) error { return nil }

func (a *agent) connect(ctx context.Context, id acp.SessionId, servers []acp.McpServer) error {
	for _, server := range servers {
		if server.Stdio == nil {
			return errors.New("this agent has only stdio servers")
		}
		cmd := exec.Command(server.Stdio.Command, server.Stdio.Args...)
		cmd.Stderr = os.Stderr
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "GORACE=" + os.Getenv("GORACE")}
		for _, variable := range server.Stdio.Env {
			cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
		}
		client := mcp.NewClient(&mcp.Implementation{Name: "acp-agent"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
		session, err := client.Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
		if err != nil {
			return err
		}
		a.servers.Store([2]string{string(id), server.Stdio.Name}, session)
	}
	return nil
}

func (a *agent) Prompt(ctx context.Context, r acp.PromptRequest) (acp.PromptResponse, error) {
	ended := acp.PromptResponse{StopReason: acp.StopReasonEndTurn}
	words := strings.SplitN(r.Prompt[0].Text.Text, " ", 3)
	server, isCall := a.servers.Load([2]string{string(r.SessionId), words[0]})
	if !isCall {
		return ended, nil
	}
	result, err := server.(*mcp.ClientSession).CallTool(ctx, &mcp.CallToolParams{Name: words[1], Arguments: jsontext.Value(words[2])})
	if ctx.Err() != nil {
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	} else if err != nil {
		return ended, err
	}
	update := acp.UpdateAgentMessageText(result.Content[0].(*mcp.TextContent).Text)
	return ended, a.editor().SessionUpdate(ctx, acp.SessionNotification{SessionId: r.SessionId, Update: update})
}
