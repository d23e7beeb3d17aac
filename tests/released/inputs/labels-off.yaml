topology: {labels: false}
