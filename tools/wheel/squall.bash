source <(squall completion bash)
