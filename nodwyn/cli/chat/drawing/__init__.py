"""How the chat looks: text and events as lines of ANSI."""
