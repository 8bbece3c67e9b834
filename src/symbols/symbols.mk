COLLECTOR_LIBS += -llzma -lzstd
