image:
	docker build -t example.com/ledger:1 .
