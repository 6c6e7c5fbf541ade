if(TARGET tandem_lab)
    tandem_add_folder_tests(lab tandem_lab)
endif()
